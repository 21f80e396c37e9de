package change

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
	// Size returns the length of a file, and zero for any other path.
	Size(name string) (int64, error)
	// ReadDir lists a directory, and returns nothing for any other path.
	ReadDir(name string) ([]string, error)
	// ReadFile returns the contents of a file.
	ReadFile(name string) ([]byte, error)
	// ReadOriginal returns the saved contents of a file that Machinist replaced.
	ReadOriginal(digest string) ([]byte, error)
	// PredatesOriginal reports whether a file has lain untouched since before those contents were saved.
	PredatesOriginal(name, digest string) (bool, error)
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
	// Returning says that the config is the last good one, or none.
	Returning bool
	// Leaves picks the entries that stay as they are on the disk for as long as
	// the config wants nothing new of them. It may be nil.
	Leaves func(entry string) bool

	disk     Disk
	reserved []reservation
	// stateDir is StateDir with its symlinks resolved.
	stateDir string
	// recorded are the records as given, and had those that apply to the disk as it is.
	recorded, had map[string]Managed
	unreachable   []unreachable
	wanted        map[string]Managed
	contents      map[string][]byte
	// superseded are the originals that give way to a package's newer version.
	superseded map[string]Node
}

// NewTree returns the tree of an empty config, given the paths managed so far,
// as FollowMoves returns them.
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
	t := &Tree{
		disk: disk, reserved: reserved, stateDir: stateDir, recorded: managed, had: map[string]Managed{}, wanted: map[string]Managed{},
		contents: map[string][]byte{Digest(nil): nil}, superseded: map[string]Node{},
	}
	for _, name := range slices.Sorted(maps.Keys(managed)) {
		m := managed[name]
		_, err := Follow(disk, name, m.Wanted.Kind)
		if blocked, ok := errors.AsType[*BlockedError](err); ok {
			if m.Entry != "" {
				t.unreachable = append(t.unreachable, unreachable{m, name, blocked})
			}
			continue
		}
		if err == nil && m.KeepsContents {
			m, err = refreshed(disk, name, m)
		}
		if err != nil {
			return nil, err
		}
		t.had[name] = m
	}
	return t, nil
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
	if node.AttributesOnly() {
		if now, err := t.disk.Lstat(resolved); err != nil || now.Kind != File {
			return nil, err
		}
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
	// that the same config puts above it. Those with no contents follow any link, so they go last.
	depth := func(e Entry) int {
		if e.KeepContents {
			return pathMax
		}
		return strings.Count(e.Path, "/")
	}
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
	if slices.ContainsFunc(t.unreachable, func(u unreachable) bool { return u.Entry == e.Path }) {
		return nil // Diff refuses it, or leaves it for later.
	}
	name, err := t.place(e.Path, e.Kind, e.KeepContents)
	if err != nil {
		return err
	}
	if reason, found := trespass(slices.Concat(t.reserved, reservations()), name, e.Kind); found {
		return RefuseHost(e.subject(), "it leads to %q, and %s", name, reason)
	}
	if reason, found := endangersGuard(e, name, t.stateDir); found {
		return RefuseHost(e.subject(), "%s", reason)
	}
	record := t.record
	if e.KeepContents {
		record = t.recordInPlace
		if skip, err := t.skipInPlace(e, name); err != nil || skip {
			return err
		}
	}
	m, err := record(e, name)
	if err != nil {
		return err
	}
	if err := checkRecordable(name, m.Original); err != nil {
		return err
	}
	node := m.Wanted
	if other, taken := t.wanted[name]; taken && !other.Wanted.Matches(node) && (other.Entry != "" || e.Kind != Directory) {
		return &RefusedError{
			Subject: e.subject(), Reason: fmt.Sprintf("the config also wants something else at %q", name),
			Permanent: name == e.Path && (other.Entry == e.Path || other.Entry == ""),
		}
	}
	if node.Kind == Absent && m.Original.Kind == Absent {
		return nil
	}
	m.Origin = Origin{Entry: e.Path, Unit: e.Unit}
	t.wanted[name] = m
	return t.putParents(name)
}

// skipInPlace reports whether an entry with no contents needs no record: another entry
// already gives what it asks for, or there is no file to change.
func (t *Tree) skipInPlace(e Entry, name string) (bool, error) {
	if satisfied, err := t.satisfiedBy(e, t.wanted[name].Wanted); err != nil || satisfied {
		return satisfied, err
	}
	if broken, err := t.leadsNowhere(e, name); err != nil || !broken {
		return false, err
	}
	return true, t.skipBrokenLink(e, name)
}

// record returns the record of an entry that lands at name.
func (t *Tree) record(e Entry, name string) (m Managed, err error) {
	if m.Original, err = t.original(name); err != nil {
		return m, err
	}
	if m.Wanted, err = t.nodeFor(e, m.Original); err != nil || e.Kind == Directory {
		return m, err
	}
	m.Shipped, err = t.shippedBefore(name)
	return m, err
}

// place returns the path that an entry lands on. A symlink at the very end is
// itself replaced, except that a link to a directory counts as that directory:
// an entry for /lib must not swap the link for an empty directory. An entry
// that keeps the contents lands where the link leads.
func (t *Tree) place(name string, kind Kind, keepsContents bool) (string, error) {
	if keepsContents {
		return Resolve(t, name)
	}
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
	m, known := t.had[name]
	if known && !m.Original.AttributesOnly() {
		return m.Original, nil
	}
	now, err := t.disk.Inspect(name)
	if known && now.Kind == File {
		// So far only its mode and owner were managed, and the contents are the host's.
		was := GivenBack(now, m.Original)
		now.Mode, now.UID, now.GID = was.Mode, was.UID, was.GID
	}
	return now, err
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
		now, err := t.place(m.Entry, m.Wanted.Kind, m.KeepsContents)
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
