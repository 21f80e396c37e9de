package change

import (
	"maps"
	"path"
	"slices"
)

// shipped returns, by path, the new versions of a configuration file that dpkg,
// ucf or rpm have left beside it because the one in place had been changed.
func (t *Tree) shipped(name string) (map[string]Node, error) {
	found := map[string]Node{}
	for _, suffix := range []string{".dpkg-dist", ".ucf-dist", ".rpmnew"} {
		other := name + suffix
		if _, ours := t.had[other]; ours || len(path.Base(other)) > nameMax {
			continue
		}
		if node, err := t.disk.Lstat(other); err != nil {
			return nil, err
		} else if node.Kind != File {
			continue
		}
		if open, err := OpenToUsers(t.disk, other); err != nil || open {
			return nil, err
		}
		node, err := t.disk.Inspect(other)
		if err != nil {
			return nil, err
		}
		found[other] = node
	}
	return found, nil
}

// shippedBefore returns the Managed.Shipped of a path.
func (t *Tree) shippedBefore(name string) ([]string, error) {
	if had, known := t.had[name]; known && !had.KeepsContents {
		return had.Shipped, nil
	}
	found, err := t.shipped(name)
	var digests []string
	for _, node := range found {
		digests = append(digests, node.Digest)
	}
	slices.Sort(digests)
	return digests, err
}

// shippedSince is shipped without the versions that were there when the path was taken over.
func (t *Tree) shippedSince(name string, had Managed) (map[string]Node, error) {
	found, err := t.shipped(name)
	for other, node := range found {
		older := slices.Contains(had.Shipped, node.Digest)
		if len(had.Shipped) == 0 && had.Original.Kind == File {
			// Earlier versions did not record them.
			if older, err = t.disk.PredatesOriginal(other, had.Original.Digest); err != nil {
				return nil, err
			}
		}
		if older {
			delete(found, other)
		}
	}
	return found, err
}

// latestOriginal returns what to restore at a managed path: its original, or
// the version that a package has shipped since it was taken over.
func (t *Tree) latestOriginal(name string) (Node, error) {
	had := t.had[name]
	if had.KeepsContents || had.Wanted.Kind == Directory || (had.Original.Kind != File && had.Original.Kind != Absent) {
		return had.Original, nil
	}
	found, err := t.shippedSince(name, had)
	if err != nil || len(found) == 0 {
		return had.Original, err
	}
	newest := slices.MaxFunc(slices.Sorted(maps.Keys(found)), func(a, b string) int { return found[a].ModTime.Compare(found[b].ModTime) })
	node := found[newest]
	data, err := t.disk.ReadFile(newest)
	if err != nil {
		return Node{}, err
	}
	node.Digest = Digest(data)
	t.contents[node.Digest] = data
	if had.Original.Kind == File {
		// The new version may have been given the mode and owner of the file in place, which are the config's.
		node.Mode, node.UID, node.GID = had.Original.Mode, had.Original.UID, had.Original.GID
		if had.Original.LostUnlessAmong(node) {
			t.superseded[name] = had.Original
		}
	}
	return node, nil
}
