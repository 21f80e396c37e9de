package store

import (
	"maps"
	"slices"

	"github.com/machinist-dev/machinist/internal/config/change"
)

// followMoves changes two logs to have each path where it is now, in case somebody
// has moved a directory and left a link.
func (s *Store) followMoves(written, saved *Log) error {
	// An earlier release wrote no After. Without it, the update's own links look like others'.
	if len(written.After) != len(written.Before) {
		return nil
	}
	if err := s.Sweep(written.Staging, slices.Collect(maps.Keys(written.Before))); err != nil {
		return err
	}
	view := othersLinks{Store: s, log: *written}
	for _, log := range []*Log{written, saved} {
		moved := Log{Staging: log.Staging, Before: map[string]change.Node{}, After: map[string]change.Node{}}
		for name, before := range log.Before {
			if now, err := view.follow(name, before, log.After[name]); err != nil {
				return err
			} else if now != "" {
				moved.Before[now], moved.After[now] = before, log.After[name]
			}
		}
		*log = moved
	}
	return nil
}

// othersLinks is a view of a host without the links that an update has made or replaced.
type othersLinks struct {
	*Store
	log Log
}

func (v othersLinks) Lstat(name string) (change.Node, error) {
	node, err := v.Store.Lstat(name)
	if node.Kind == change.Symlink && !node.LostUnlessAmong(v.log.Before[name], v.log.After[name]) {
		return change.Node{}, err
	}
	return node, err
}

// follow returns where an undo has to act for a path of its log, if anywhere.
func (v othersLinks) follow(name string, before, after change.Node) (string, error) {
	kind := before.Kind
	if after.Kind == change.Directory {
		kind = change.Directory
	}
	moved, err := change.FollowIfSafe(v, name, kind)
	if err != nil {
		return "", err
	}
	if kind == change.Directory {
		// A link that stands for the directory is not ours to replace, or to break.
		if linked, err := change.IsLink(v, name); err != nil || (linked && (moved == name || before.Kind != change.Directory)) {
			return "", err
		}
	}
	if moved == name {
		return name, nil
	}
	// The link may lead to another directory altogether, where the update has done nothing.
	if now, err := change.Look(v.Store, moved, after); err != nil || !now.Matches(after) {
		return "", err
	}
	return moved, nil
}
