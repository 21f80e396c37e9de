package users

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
)

const (
	// maxKeyFile is room for over a thousand of the largest keys in common use.
	maxKeyFile = 1 << 20
	maxFile    = 64 << 20
)

// peek reads a path with the limit that suits it.
func peek(h *host.Host, name string) (host.Snapshot, error) {
	if base := path.Base(name); base == keyFileName || base == keyDirName {
		return h.Peek(name, maxKeyFile)
	}
	return h.Peek(name, maxFile)
}

// draft is the host's files with the edits that are planned so far. It reads each path once.
type draft struct {
	host          *host.Host
	before, after map[string]host.Snapshot
}

func newDraft(h *host.Host) *draft {
	return &draft{host: h, before: map[string]host.Snapshot{}, after: map[string]host.Snapshot{}}
}

func (d *draft) get(name string) (host.Snapshot, error) {
	if g, ok := d.after[name]; ok {
		return g, nil
	}
	g, err := peek(d.host, name)
	if err == nil {
		d.before[name], d.after[name] = g, g
	}
	return g, err
}

// put edits a path that get has been asked for.
func (d *draft) put(name string, node change.Node, contents []byte) {
	if node.Kind == change.File {
		if digest := change.Digest(contents); digest != node.Digest {
			node.Digest, node.ModTime = digest, time.Time{}
		}
	}
	d.after[name] = host.Snapshot{Node: node, Contents: contents}
}

// isEmpty reports whether a directory will have nothing in it.
func (d *draft) isEmpty(dir string) (bool, error) {
	for name, g := range d.after {
		if path.Dir(name) == dir && g.Kind != change.Absent {
			return false, nil
		}
	}
	names, err := d.host.ReadDir(dir)
	return !slices.ContainsFunc(names, func(name string) bool {
		_, known := d.after[path.Join(dir, name)]
		return !known
	}), err
}

// changed returns the paths that differ from the disk, parents first.
func (d *draft) changed() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(d.after)), func(name string) bool {
		return d.after[name].Matches(d.before[name].Node)
	})
}

// system reads one of root's own files, following symlinks. One that is missing is empty.
func (d *draft) system(name string) (resolved string, contents []byte, err error) {
	if resolved, err = d.resolve(name); err != nil {
		return "", nil, err
	}
	g, err := d.get(resolved)
	if err == nil && (g.TooLarge || (g.Kind != change.File && g.Kind != change.Absent)) {
		err = change.RefuseHost(pathSubject(name), "it is not a regular file of at most %d MiB", maxFile>>20)
	}
	return resolved, g.Contents, err
}

func (d *draft) resolve(name string) (string, error) {
	resolved, err := change.Resolve(d.host, name)
	if blocked, ok := errors.AsType[*change.BlockedError](err); ok {
		return "", change.RefuseHost(pathSubject(path.Clean(name)), "%v", blocked)
	}
	return resolved, err
}

func pathSubject(name string) string { return fmt.Sprintf("path %q", name) }
