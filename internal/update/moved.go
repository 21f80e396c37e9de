package update

import (
	"github.com/machinist-dev/machinist/internal/config/change"
)

// followMoves returns the records with each path where it is now, in case somebody
// has moved a directory and left a link.
func (s *session) followMoves() (r records, err error) {
	r = s.state.Records
	if r.Paths, err = change.FollowMoves(disk{s.host, s.store}, r.Paths); err != nil {
		return r, err
	}
	if r.Accounts, err = r.Accounts.FollowMoves(s.host); err != nil {
		return r, err
	}
	if dropIn := &r.KernelArguments.DropIn; *dropIn != "" {
		if *dropIn, err = change.FollowIfSafe(s.host, *dropIn, change.File); err != nil {
			return r, err
		}
	}
	var older []string
	for _, name := range r.Packages.OlderPaths {
		if name, err = change.FollowIfSafe(s.host, name, change.File); err != nil {
			return r, err
		}
		older = append(older, name)
	}
	r.Packages.OlderPaths = sortedUnion(older)
	return r, nil
}

// othersLinks is a view of a host without the links that an update has made or replaced.
type othersLinks struct {
	disk
	log pathsLog
}

func (v othersLinks) Lstat(name string) (change.Node, error) {
	node, err := v.disk.Lstat(name)
	if node.Kind == change.Symlink && !node.LostUnlessAmong(v.log.Before[name], v.log.After[name]) {
		return change.Node{}, err
	}
	return node, err
}

// followMoves returns the log with each path where it is now.
func (log pathsLog) followMoves(view othersLinks) (pathsLog, error) {
	moved := pathsLog{Staging: log.Staging, Before: map[string]change.Node{}, After: map[string]change.Node{}}
	for name, before := range log.Before {
		now, err := view.follow(name, before, log.After[name])
		if err != nil {
			return pathsLog{}, err
		}
		if now != "" {
			moved.Before[now], moved.After[now] = before, log.After[name]
		}
	}
	return moved, nil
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
	if now, err := change.Look(v.disk, moved, after); err != nil || !now.Matches(after) {
		return "", err
	}
	return moved, nil
}
