package update

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
)

// writer makes changes to paths, for an update and for its undoing alike.
//
// It builds everything new first, in private directories on the file systems
// where it will go, and only then renames it into place. A disk that is too full
// thus stops an update while nothing in use has changed, and cleaning up after
// that needs no space.
type writer struct {
	host  *host.Host
	store *store
	// contents holds files by digest. Those that it lacks are in the store.
	contents map[string][]byte
	// staging is the name of the private directories.
	staging string
}

// write makes changes that are sorted by path.
func (w writer) write(changes []change.Change) error {
	names, staged := make([]string, len(changes)), make([]string, len(changes))
	for i, c := range changes {
		names[i] = c.Path
		if c.To.Kind == change.Absent || c.InPlace() {
			continue
		}
		var err error
		if staged[i], err = w.stage(c, strconv.Itoa(i)); err != nil {
			return fmt.Errorf("preparing %s: %w", c.Path, err)
		}
	}
	for _, change := range slices.Backward(changes) {
		if err := w.makeWay(change); err != nil {
			return err
		}
	}
	for i, c := range changes {
		var err error
		switch {
		case c.InPlace() && c.To.Kind == change.File:
			err = w.host.SetFileAttributes(c.Path, c.To)
		case c.InPlace():
			err = w.host.SetAttributes(c.Path, c.To)
		case staged[i] != "":
			err = w.host.Rename(staged[i], c.Path)
		}
		if err != nil {
			return err
		}
	}
	return w.sweep(names)
}

// stage builds the new node, and returns where it is.
func (w writer) stage(c change.Change, base string) (string, error) {
	near, err := w.host.NearestDir(c.Path)
	if err != nil {
		return "", err
	}
	dir := path.Join(near, w.staging)
	if node, err := w.host.Lstat(dir); err != nil {
		return "", err
	} else if node.Kind == change.Absent {
		if err := w.host.Create(dir, change.Node{Kind: change.Directory, Mode: privateDir}, nil); err != nil {
			return "", err
		}
	}
	name := path.Join(dir, base)
	if data, ok := w.contents[c.To.Digest]; ok || c.To.Kind != change.File {
		return name, w.host.Create(name, c.To, bytes.NewReader(data))
	}
	original, err := w.host.OpenFile(w.store.original(c.To.Digest))
	if err != nil {
		return "", err
	}
	return name, errors.Join(w.host.Create(name, c.To, original), original.Close())
}

// makeWay removes what is to go, and what a rename cannot replace.
func (w writer) makeWay(c change.Change) error {
	sameSort := (c.From.Kind == change.Directory) == (c.To.Kind == change.Directory)
	if c.From.Kind == change.Absent || (c.To.Kind != change.Absent && sameSort) {
		return nil
	}
	err := w.host.Remove(c.Path)
	if c.To.Kind == change.Absent && errors.Is(err, host.ErrNotEmpty) {
		// Somebody has put something of theirs in it since the plan was made.
		return nil
	}
	return err
}

// sweep removes the staging directories from above the given paths.
func (w writer) sweep(names []string) error {
	dirs := map[string]bool{}
	for _, name := range names {
		for dir := range change.Parents(name) {
			dirs[path.Join(dir, w.staging)] = true
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		if node, err := w.host.Lstat(dir); err != nil {
			return err
		} else if node.Kind != change.Directory || node.UID != 0 {
			continue
		}
		if err := w.store.prune(dir, func(string) bool { return true }); err != nil {
			return err
		}
		if err := w.host.Remove(dir); err != nil {
			return err
		}
	}
	return nil
}
