package change

import (
	"fmt"
	"maps"
	"path"
	"slices"
)

// Records name paths with no symlink among their parents. So a symlink there now
// means that somebody has moved a directory, and the records move with it.

// Follow returns where a recorded path is now. If it was a directory, it may itself
// have become a link. A link that an ordinary user controls, or that leads to no
// directory, as when a disk is not mounted, is a *BlockedError.
func Follow(view View, name string, was Kind) (string, error) {
	now, err := view.Lstat(name)
	if err != nil || (now.Kind != Absent && (now.Kind != Symlink || was != Directory)) {
		return name, err
	}
	link := name
	for dir := range Parents(name) {
		if now.Kind != Absent {
			break
		}
		if now, err = view.Lstat(dir); err != nil {
			return name, err
		}
		link = dir
	}
	if now.Kind != Symlink {
		return name, nil
	}
	target, err := Resolve(view, link)
	if err != nil {
		return name, err
	}
	if now, err = view.Lstat(target); err != nil {
		return name, err
	} else if now.Kind != Directory {
		return name, &BlockedError{link, fmt.Sprintf("has become a symlink to %q, which is not a directory", target)}
	}
	// A directory further down may have been moved too.
	return Follow(view, path.Join(target, name[len(link):]), was)
}

// FollowIfSafe is Follow, but leaves a path behind a link that cannot be followed where it was.
func FollowIfSafe(view View, name string, was Kind) (string, error) {
	moved, err := Follow(view, name, was)
	if isBlocked(err) {
		return name, nil
	}
	return moved, err
}

// FollowMoves returns the records of managed paths under the names that those have now.
func FollowMoves(disk Disk, managed map[string]Managed) (map[string]Managed, error) {
	all := maps.Clone(managed)
	for _, name := range slices.Sorted(maps.Keys(managed)) {
		m := managed[name]
		moved, err := FollowIfSafe(disk, name, m.Wanted.Kind)
		if err != nil {
			return nil, err
		}
		if moved == name {
			if err := followEntry(disk, all, name); err != nil {
				return nil, err
			}
			continue
		}
		delete(all, name)
		if m.Wanted.Kind == Directory && m.Original.Kind == Absent {
			if linked, err := IsLink(disk, name); err != nil {
				return nil, err
			} else if linked {
				// To remove it would break the link, which is not ours.
				m.Original = m.Wanted
			}
		}
		if all[moved].Entry == "" && (m.Entry != "" || m.Original.Kind == Absent) {
			all[moved] = m
		}
	}
	return all, nil
}

// IsLink reports whether a recorded directory is itself a symlink now, wherever its parents are.
func IsLink(view View, name string) (bool, error) {
	name, err := FollowIfSafe(view, name, Symlink)
	if err != nil {
		return false, err
	}
	node, err := view.Lstat(name)
	return node.Kind == Symlink, err
}

// followEntry handles a directory that was moved or copied a second time. The link on
// the way to the entry then points to the new place, or has been removed.
func followEntry(disk Disk, all map[string]Managed, name string) error {
	m := all[name]
	if m.Entry == "" || m.Entry == name {
		return nil
	}
	holdsOurs := m.Wanted.Kind != Directory && !m.KeepsContents
	dir, base, inspect := m.Entry, "", disk.Lstat
	if holdsOurs {
		dir, base = path.Split(m.Entry)
		inspect = disk.Inspect
	}
	dir, err := Resolve(disk, dir)
	if isBlocked(err) {
		return nil
	}
	moved := path.Join(dir, base)
	if _, known := all[moved]; err != nil || known {
		return err
	}
	old, err := disk.Lstat(name)
	if err != nil || (old.Kind != Absent && !holdsOurs) {
		return err
	}
	now, err := inspect(moved)
	if err != nil || now.Kind != m.Wanted.Kind || (holdsOurs && !now.SameContents(m.Wanted)) {
		return err
	}
	if all[moved] = m; old.Kind == Absent {
		delete(all, name)
	}
	return nil
}

// unreachable is the record of an entry behind a link that cannot be followed.
type unreachable struct {
	Managed
	name  string
	cause *BlockedError
}

// keepUnreachable refuses to go on while an entry can be neither checked nor undone.
// A rollback has to go on, and keeps the records for later.
func (t *Tree) keepUnreachable(managed map[string]Managed) error {
	for _, u := range t.unreachable {
		if !t.Returning || t.Leaves == nil || !t.Leaves(u.Entry) {
			return RefuseHost(subjectOf(u.Entry), "%v", u.cause)
		}
		managed[u.name] = u.Managed
	}
	return nil
}
