package store

import (
	"errors"
	"maps"
	"path"
	"slices"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
)

// Log is the undo log of paths.
type Log struct {
	// Staging is the name of the update's temporary directories.
	Staging string `json:"staging,omitempty"`
	// Before is what was at each path that the update changes.
	Before map[string]change.Node `json:"before,omitempty"`
	// After is what the update puts there, which tells its work from that of others.
	After map[string]change.Node `json:"after,omitempty"`
}

// Save describes a path, and keeps its contents.
func (s *Store) Save(name string) (change.Node, error) {
	node, err := s.Inspect(name)
	if err != nil {
		return change.Node{}, err
	}
	return node, s.Keep(name, node)
}

// PrepareUndo allows for what others have done since a crash, which may be long ago.
// It follows the directories that they have moved, in the log of the paths that the
// update wrote and in that of the paths that it only saved. It keeps and returns the
// contents that they have written, and that the undo would destroy.
func (s *Store) PrepareUndo(written, saved *Log) (displaced []change.Displaced, err error) {
	if err := s.followMoves(written, saved); err != nil {
		return nil, err
	}
	before := map[string]change.Node{}
	maps.Copy(before, saved.Before)
	maps.Copy(before, written.Before)
	for _, name := range slices.Sorted(maps.Keys(before)) {
		now, stays, err := s.lookBeforeUndo(name, before[name], written.After[name])
		if err != nil {
			return nil, err
		}
		if stays || !now.LostUnlessAmong(before[name], written.After[name], saved.Before[name]) {
			continue
		}
		if err := s.Keep(name, now); err != nil {
			return nil, err
		}
		displaced = append(displaced, change.Displaced{Path: name, Node: now})
	}
	return displaced, nil
}

// lookBeforeUndo describes a path, and reports whether an undo has to leave it alone:
// where the update only set a mode and owner, the contents are the host's.
func (s *Store) lookBeforeUndo(name string, before, after change.Node) (now change.Node, stays bool, err error) {
	if before.Kind == change.Absent && after.AttributesOnly() {
		if size, err := s.Size(name); err != nil || size > 0 {
			return change.Node{}, true, err
		}
	}
	now, err = change.Look(s, name, before)
	return now, before.AttributesOnly() && now.Kind != change.File, err
}

// Undo puts the paths of a log back, from any point of a Write or of an earlier Undo.
func (s *Store) Undo(log Log) error {
	before := log.Before
	names := slices.Sorted(maps.Keys(before))
	if err := s.Sweep(log.Staging, names); err != nil {
		return err
	}
	var changes []change.Change
	returning := map[string]bool{}
	for _, name := range names {
		// An earlier undo may have died before it made its work durable.
		if err := s.SyncDir(path.Dir(name)); err != nil {
			return err
		}
		now, stays, err := s.lookBeforeUndo(name, before[name], log.After[name])
		if err != nil {
			return err
		}
		parent, err := s.Lstat(path.Dir(name))
		if err != nil {
			return err
		}
		// If somebody has taken the directory away since, insisting on the path
		// would block the engine for ever.
		if stays || now.Restores(before[name]) || (parent.Kind != change.Directory && !returning[path.Dir(name)]) {
			continue
		}
		c := change.Change{Path: name, From: now, To: before[name]}
		if c.To.AttributesOnly() {
			if errors.Is(s.CheckChange(c), host.ErrHardLinked) {
				continue
			}
			c.To = change.GivenBack(now, c.To)
		}
		changes = append(changes, c)
		returning[name] = before[name].Kind == change.Directory
	}
	return s.Write(log.Staging, changes, nil)
}
