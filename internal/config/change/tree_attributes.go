package change

// An entry with no contents manages a file's mode and owner. The file may be an
// open log or a huge sparse image, so it is changed in place and never read.

// InPlace reports whether the change only sets the mode and owner of what is there.
func (c Change) InPlace() bool {
	return c.From.Kind == c.To.Kind && (c.To.Kind == Directory || c.To.AttributesOnly())
}

// Look describes a path well enough to compare it with a node. It reads a file
// only if the node has contents to compare.
func Look(disk Disk, name string, other Node) (Node, error) {
	if other.AttributesOnly() {
		if now, err := disk.Lstat(name); err != nil || now.Kind == File {
			return now, err
		}
	}
	return disk.Inspect(name)
}

// withoutContents drops what the record says about the bytes of a file that keeps its own.
func (m Managed) withoutContents() Managed {
	m.Wanted, m.Shipped = m.Wanted.Attributes(), nil
	if m.Original.Kind == File {
		m.Original = m.Original.Attributes()
	}
	return m
}

// refreshed returns the record of an entry with no contents as it applies to the disk now.
func refreshed(disk Disk, name string, m Managed) (Managed, error) {
	m = m.withoutContents()
	now, err := Look(disk, name, m.Wanted)
	switch {
	case err != nil:
	case now.Kind == Symlink:
		// The host has made it a link, which the entry follows from now on.
		m.Original = now
	case m.Original.Kind == Symlink:
		// Earlier versions put an empty file in the place of a link, which has to come back.
		m.KeepsContents, m.Wanted.Digest = false, Digest(nil)
	case now.Kind == File && m.Original.Kind == Absent:
		// A file that Machinist made empty is the host's once it has been filled.
		var size int64
		if size, err = disk.Size(name); size > 0 {
			m.Original = now
		}
	}
	return m, err
}

// recordInPlace returns the record of an entry with no contents, whose path leads to name.
func (t *Tree) recordInPlace(e Entry, name string) (Managed, error) {
	had, known := t.had[name]
	original, err := t.disk.Lstat(name)
	switch {
	case err != nil:
	case known && !had.KeepsContents:
		// The bytes there are an earlier config's, so the host's own have to come back.
		original, err = t.latestOriginal(name)
	case known && t.recorded[name].Original.Kind == Absent:
		original = Node{}
	case known:
		original = had.Original
	}
	if err != nil {
		return Managed{}, err
	}
	node, err := t.nodeFor(e, original)
	if !known || had.KeepsContents {
		node = node.Attributes()
	}
	return Managed{Wanted: node, KeepsContents: true, Original: original}, err
}

// skipInPlace reports whether an entry with no contents needs no record: another entry already
// gives the mode and owner that it asks for, or its path is a broken link and it can wait.
func (t *Tree) skipInPlace(e Entry, name string) (bool, error) {
	if other := t.wanted[name].Wanted; other.Kind == File {
		if node, err := t.nodeFor(e, other); err != nil || node.Matches(other) {
			return true, err
		}
	}
	switch broken, err := t.isBrokenLink(e, name); {
	case err != nil || !broken:
		return false, err
	case t.Defer != nil:
		t.Defer("set the mode and owner of " + e.Path + ", a symlink to a file that does not exist yet")
	case !t.Returning && !t.Ahead.Packages:
		return true, RefuseHost(e.subject(), "it is a symlink to %q, which does not exist", name)
	}
	return true, nil
}

// isBrokenLink reports whether the path of an entry is a link to a file that is
// missing. To create that file could hide the real one, or be mistaken for it.
func (t *Tree) isBrokenLink(e Entry, name string) (bool, error) {
	_, link, err := t.Locate(e.Path)
	if _, ours := t.wanted[name]; err != nil || link.Kind != Symlink || ours {
		return false, err
	}
	planned, err := t.Lstat(name)
	if err != nil || !planned.AttributesOnly() {
		return planned.Kind == Absent, err
	}
	now, err := t.disk.Lstat(name)
	return now.Kind == Absent, err
}

// GivenBack returns the attributes that a file gets when it leaves the config. If an
// ordinary user could write to it meanwhile, it must not become a setuid program again.
func GivenBack(now, original Node) Node {
	const writable, permissions = 0o022, 0o777
	if (now.UID != 0 && now.UID != original.UID) || now.Mode&^original.Mode&writable != 0 {
		original.Mode &= permissions
	}
	return original
}
