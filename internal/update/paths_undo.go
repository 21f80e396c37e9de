package update

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
)

// pathsLog is the undo log of paths.
type pathsLog struct {
	// Staging is the name of the update's temporary directories.
	Staging string `json:"staging,omitempty"`
	// Before is what was at each path that the update changes.
	Before map[string]change.Node `json:"before,omitempty"`
	// After is what the update puts there, which tells its work from that of others.
	After map[string]change.Node `json:"after,omitempty"`
}

// spareOthers prepares a log for its undo. Any time may have passed since the
// crash, in which others have moved directories and written to the update's paths.
func (s *session) spareOthers(log undoLog, serial uint64) (_ undoLog, err error) {
	// Without After, as from an earlier version, the update's own links look like others'.
	if len(log.Paths.After) == len(log.Paths.Before) {
		w := writer{host: s.host, store: s.store, staging: log.Paths.Staging}
		if err := w.sweep(slices.Collect(maps.Keys(log.Paths.Before))); err != nil {
			return log, err
		}
		view := othersLinks{disk: disk{s.host, s.store}, log: log.Paths}
		if log.Paths, err = log.Paths.followMoves(view); err != nil {
			return log, err
		}
		if log.Packages.Paths, err = log.Packages.Paths.followMoves(view); err != nil {
			return log, err
		}
	}
	displaced, err := s.displacedByUndo(log)
	if err != nil || len(displaced) == 0 {
		return log, err
	}
	if err := s.store.displace(&s.state.Records, serial, displaced...); err != nil {
		return log, err
	}
	return log, s.store.save(s.state)
}

// displacedByUndo saves and returns the contents that an undo would destroy.
func (s *session) displacedByUndo(log undoLog) (displaced []change.Displaced, err error) {
	before := map[string]change.Node{}
	maps.Copy(before, log.Packages.Paths.Before)
	maps.Copy(before, log.Paths.Before)
	for _, name := range slices.Sorted(maps.Keys(before)) {
		now, stays, err := lookBeforeUndo(disk{s.host, s.store}, name, before[name], log.Paths.After[name])
		if err != nil {
			return nil, err
		}
		if stays || !now.LostUnlessAmong(before[name], log.Paths.After[name], log.Packages.Paths.Before[name]) {
			continue
		}
		if err := s.store.keep(name, now); err != nil {
			return nil, err
		}
		displaced = append(displaced, change.Displaced{Path: name, Node: now})
	}
	return displaced, nil
}

// lookBeforeUndo describes a path, and reports whether an undo has to leave it alone:
// where the update only set a mode and owner, the contents are the host's.
func lookBeforeUndo(d disk, name string, before, after change.Node) (now change.Node, stays bool, err error) {
	if before.Kind == change.Absent && after.AttributesOnly() {
		if size, err := d.Size(name); err != nil || size > 0 {
			return change.Node{}, true, err
		}
	}
	now, err = change.Look(d, name, before)
	return now, before.AttributesOnly() && now.Kind != change.File, err
}

func (p paths) undo(_ context.Context, store *store, log undoLog) error {
	before := log.Paths.Before
	names := slices.Sorted(maps.Keys(before))
	w := writer{host: p.host, store: store, staging: log.Paths.Staging}
	if err := w.sweep(names); err != nil {
		return err
	}
	var changes []change.Change
	returning := map[string]bool{}
	for _, name := range names {
		// An earlier undo may have died before it made its work durable.
		if err := p.host.SyncDir(path.Dir(name)); err != nil {
			return err
		}
		now, stays, err := lookBeforeUndo(disk{p.host, store}, name, before[name], log.Paths.After[name])
		if err != nil {
			return err
		}
		parent, err := p.host.Lstat(path.Dir(name))
		if err != nil {
			return err
		}
		// If somebody has taken the directory away since, insisting on the path
		// would block the engine for good.
		if stays || now.Restores(before[name]) || (parent.Kind != change.Directory && !returning[path.Dir(name)]) {
			continue
		}
		c := change.Change{Path: name, From: now, To: before[name]}
		if c.To.AttributesOnly() {
			if errors.Is(p.host.CheckChange(c), host.ErrHardLinked) {
				continue
			}
			c.To = change.GivenBack(now, c.To)
		}
		changes = append(changes, c)
		returning[name] = before[name].Kind == change.Directory
	}
	return w.write(changes)
}
