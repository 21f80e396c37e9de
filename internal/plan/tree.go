package plan

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

// Disk is a read-only view of a host. Like Lstat, its methods follow no symlink.
type Disk interface {
	View
	// Inspect is Lstat with the digest, extended attributes and time filled in.
	Inspect(name string) (Node, error)
	// ReadDir lists a directory, and returns nothing for any other path.
	ReadDir(name string) ([]string, error)
	// ReadFile returns the contents of a file.
	ReadFile(name string) ([]byte, error)
	// ReadOriginal returns the saved contents of a file that Machinist replaced.
	ReadOriginal(digest string) ([]byte, error)
}

// Tree is the host as it will be. It starts as the host would be without
// Machinist, and entries are laid over that. What a config means thus never
// depends on the configs that came before it.
type Tree struct {
	// Ahead is what the disk will have by the time that the tree is written.
	Ahead Ahead
	// Defer, if set, is told of work that the disk lacks the means for, which
	// would otherwise be refused.
	Defer func(work string)
	// Repairing says that the config is the one that the host has already.
	Repairing bool
	// Leaves picks the entries that stay as they are on the disk for as long as
	// the config wants nothing new of them. It may be nil.
	Leaves func(entry string) bool

	disk     Disk
	reserved []reservation
	// stateDir is StateDir with its symlinks resolved.
	stateDir string
	had      map[string]Managed
	wanted   map[string]Managed
	contents map[string][]byte
}

// NewTree returns the tree of an empty config, given the paths managed so far.
func NewTree(disk Disk, managed map[string]Managed) (*Tree, error) {
	reserved, err := resolveReservations(disk)
	if err != nil {
		return nil, err
	}
	stateDir, err := Resolve(disk, StateDir)
	if _, blocked := errors.AsType[*BlockedError](err); blocked {
		stateDir = StateDir
	} else if err != nil {
		return nil, err
	}
	had := maps.Clone(managed)
	for name, m := range managed {
		if m.KeepsContents {
			now, err := disk.Inspect(name)
			if err != nil {
				return nil, err
			}
			had[name] = m.Given(now)
		}
	}
	return &Tree{
		disk: disk, reserved: reserved, stateDir: stateDir, had: had,
		wanted: map[string]Managed{}, contents: map[string][]byte{},
	}, nil
}

// overlay returns what the tree has at name, where that is not simply what the disk has.
func (t *Tree) overlay(name string) (Node, bool) {
	if m, ok := t.wanted[name]; ok {
		return m.Wanted, true
	}
	m, ok := t.had[name]
	return m.Original, ok
}

// Lstat implements View.
func (t *Tree) Lstat(name string) (Node, error) {
	if node, ok := t.overlay(name); ok {
		return node, nil
	}
	return t.disk.Lstat(name)
}

// ReadDir returns the sorted names in a directory, following symlinks.
func (t *Tree) ReadDir(name string) ([]string, error) {
	dir, err := Resolve(t, name)
	if err != nil {
		return nil, err
	}
	names, err := t.disk.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, layer := range []map[string]Managed{t.had, t.wanted} {
		for managed := range layer {
			if path.Dir(managed) == dir {
				names = append(names, path.Base(managed))
			}
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		node, ok := t.overlay(path.Join(dir, name))
		return ok && node.Kind == Absent
	}), nil
}

// ReadFile returns the contents of a file, following symlinks. Anything other
// than a regular file is fs.ErrNotExist.
func (t *Tree) ReadFile(name string) ([]byte, error) {
	resolved, err := Resolve(t, name)
	if err != nil {
		return nil, err
	}
	node, err := t.Lstat(resolved)
	if err != nil {
		return nil, err
	}
	if node.Kind != File {
		return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
	}
	if _, ok := t.overlay(resolved); !ok {
		return t.disk.ReadFile(resolved)
	}
	if data, ok := t.contents[node.Digest]; ok {
		return data, nil
	}
	// Bytes that are still in place need not have been saved yet.
	if now, err := t.disk.Inspect(resolved); err != nil {
		return nil, err
	} else if now.Digest == node.Digest {
		return t.disk.ReadFile(resolved)
	}
	return t.disk.ReadOriginal(node.Digest)
}

// Locate resolves the parents of name, and describes what is there.
func (t *Tree) Locate(name string) (string, Node, error) {
	// The trailing slash makes Resolve insist on a directory.
	dir, err := Resolve(t, path.Dir(name)+"/")
	if err != nil {
		return "", Node{}, err
	}
	resolved := path.Join(dir, path.Base(name))
	node, err := t.Lstat(resolved)
	return resolved, node, err
}

// Put lays entries over the tree, or refuses one of them.
func (t *Tree) Put(entries ...Entry) error {
	// Shallow paths go first, so that an entry finds the directories and links
	// that the same config puts above it.
	depth := func(e Entry) int { return strings.Count(e.Path, "/") }
	for _, e := range slices.SortedStableFunc(slices.Values(entries), func(a, b Entry) int {
		return cmp.Or(cmp.Compare(depth(a), depth(b)), cmp.Compare(a.Path, b.Path))
	}) {
		err := t.put(e)
		if blocked, ok := errors.AsType[*BlockedError](err); ok {
			_, permanent := t.wanted[blocked.Path]
			return &RefusedError{Subject: e.subject(), Reason: blocked.Error(), Permanent: permanent}
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (t *Tree) put(e Entry) error {
	if err := e.check(); err != nil {
		return err
	}
	name, err := t.place(e.Path, e.Kind)
	if err != nil {
		return err
	}
	if reason, found := trespass(slices.Concat(t.reserved, reservations()), name, e.Kind); found {
		return RefuseHost(e.subject(), "it leads to %q, and %s", name, reason)
	}
	if reason, found := endangersGuard(e, name, t.stateDir); found {
		return RefuseHost(e.subject(), "%s", reason)
	}
	original, err := t.original(name)
	if err != nil {
		return err
	}
	if err := checkRecordable(name, original); err != nil {
		return err
	}
	node, err := t.nodeFor(e, original)
	if err != nil {
		return err
	}
	keeps := e.Kind == File && e.KeepContents
	if keeps && original.Kind != File {
		if node.Digest, err = t.filledSince(name, node.Digest); err != nil {
			return err
		}
	}
	if other, taken := t.wanted[name]; taken && !other.Wanted.Matches(node) && (other.Entry != "" || e.Kind != Directory) {
		return &RefusedError{
			Subject: e.subject(), Reason: fmt.Sprintf("the config also wants something else at %q", name),
			Permanent: name == e.Path && (other.Entry == e.Path || other.Entry == ""),
		}
	}
	if node.Kind == Absent && original.Kind == Absent {
		return nil
	}
	t.wanted[name] = Managed{Origin: Origin{Entry: e.Path, Unit: e.Unit}, Wanted: node, KeepsContents: keeps, Original: original}
	return t.putParents(name)
}

// filledSince returns the digest of a file that we made empty, and that the host
// may have filled since.
func (t *Tree) filledSince(name, empty string) (string, error) {
	now, err := t.disk.Lstat(name)
	if had := t.had[name]; had.KeepsContents && now.Kind == File {
		return had.Wanted.Digest, err
	}
	return empty, err
}

// place returns the path that an entry lands on. A symlink at the very end is
// itself replaced, except that a link to a directory counts as that directory:
// an entry for /lib must not swap the link for an empty directory.
func (t *Tree) place(name string, kind Kind) (string, error) {
	resolved, node, err := t.Locate(name)
	if err != nil || kind != Directory || node.Kind != Symlink {
		return resolved, err
	}
	target, err := Resolve(t, resolved)
	if err != nil {
		return "", err
	}
	if node, err = t.Lstat(target); err != nil || node.Kind != Directory {
		return resolved, err
	}
	return target, nil
}

func (t *Tree) original(name string) (Node, error) {
	if m, ok := t.had[name]; ok {
		return m.Original, nil
	}
	return t.disk.Inspect(name)
}

// nodeFor returns what an entry makes of the original at its path.
func (t *Tree) nodeFor(e Entry, original Node) (Node, error) {
	switch {
	case original.Kind == Special:
		return Node{}, RefuseHost(e.subject(), "the host has a device, pipe or socket there")
	case original.Kind == Directory && e.Kind != Directory:
		return Node{}, RefuseHost(e.subject(), "the host has a directory there")
	case e.Kind == Directory && original.Kind != Directory && original.Kind != Absent && !e.Overwrite:
		return Node{}, RefuseHost(e.subject(), "the host has a %s there; set overwrite to replace it", original.Kind)
	}
	var node Node
	switch {
	case e.Kind == Absent:
		return Node{}, nil
	case e.Kind == Symlink:
		node = Node{Kind: Symlink, Target: e.Target}
	case e.Kind == original.Kind && (e.Kind == Directory || e.KeepContents):
		node = original
	case e.Kind == Directory:
		node = plainDirectory()
	default:
		node = Node{Kind: File, Mode: 0o644, Digest: Digest(e.Contents)}
		t.contents[node.Digest] = e.Contents
	}
	if e.Mode != nil {
		node.Mode = uint32(*e.Mode & 0o777)
	}
	err := t.setOwner(&node, e)
	return node, err
}

func plainDirectory() Node { return Node{Kind: Directory, Mode: 0o755} }

// putParents adds the directories that are missing above name.
func (t *Tree) putParents(name string) error {
	for dir := range Parents(name) {
		node, err := t.Lstat(dir)
		if err != nil {
			return err
		}
		if m, taken := t.wanted[dir]; taken && node.Kind == Absent {
			return RefuseConfig(subjectOf(name), "the config removes its parent %q", m.Entry)
		} else if node.Kind == Absent {
			t.wanted[dir] = Managed{Wanted: plainDirectory()}
		}
	}
	return nil
}

// checkRoutes refuses a config that replaces a symlink through which one of its
// own entries, or a reserved path, is reached.
func (t *Tree) checkRoutes() error {
	reserved, err := resolveReservations(t)
	if err != nil {
		return err
	}
	for i, r := range reservations() {
		if reserved[i] != t.reserved[i] {
			return RefuseHost(subjectOf(r.path), "the config changes a symlink that leads there, and it %s", r.why)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.wanted)) {
		m := t.wanted[name]
		if m.Entry == "" {
			continue
		}
		now, err := t.place(m.Entry, m.Wanted.Kind)
		if _, blocked := errors.AsType[*BlockedError](err); err != nil && !blocked {
			return err
		}
		if now != name {
			return RefuseHost(subjectOf(m.Entry), "the config replaces a symlink that leads there")
		}
	}
	return nil
}

func subjectOf(name string) string { return Entry{Path: name}.subject() }
