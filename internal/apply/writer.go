package apply

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"

	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/internal/plan"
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
func (w writer) write(changes []plan.Change) error {
	names, staged := make([]string, len(changes)), make([]string, len(changes))
	for i, change := range changes {
		names[i] = change.Path
		if change.To.Kind == plan.Absent || change.InPlace() {
			continue
		}
		var err error
		if staged[i], err = w.stage(change, strconv.Itoa(i)); err != nil {
			return fmt.Errorf("preparing %s: %w", change.Path, err)
		}
	}
	for _, change := range slices.Backward(changes) {
		if err := w.makeWay(change); err != nil {
			return err
		}
	}
	for i, change := range changes {
		var err error
		switch {
		case change.InPlace() && change.To.Kind == plan.File:
			err = w.host.SetFileAttributes(change.Path, change.To)
		case change.InPlace():
			err = w.host.SetAttributes(change.Path, change.To)
		case staged[i] != "":
			err = w.host.Rename(staged[i], change.Path)
		}
		if err != nil {
			return err
		}
	}
	return w.sweep(names)
}

// stage builds the new node, and returns where it is.
func (w writer) stage(c plan.Change, base string) (string, error) {
	near, err := w.host.NearestDir(c.Path)
	if err != nil {
		return "", err
	}
	dir := path.Join(near, w.staging)
	if node, err := w.host.Lstat(dir); err != nil {
		return "", err
	} else if node.Kind == plan.Absent {
		if err := w.host.Create(dir, plan.Node{Kind: plan.Directory, Mode: privateDir}, nil); err != nil {
			return "", err
		}
	}
	name := path.Join(dir, base)
	if data, ok := w.contents[c.To.Digest]; ok || c.To.Kind != plan.File {
		return name, w.host.Create(name, c.To, bytes.NewReader(data))
	}
	original, err := w.host.OpenFile(w.store.original(c.To.Digest))
	if err != nil {
		return "", err
	}
	return name, errors.Join(w.host.Create(name, c.To, original), original.Close())
}

// makeWay removes what is to go, and what a rename cannot replace.
func (w writer) makeWay(c plan.Change) error {
	sameSort := (c.From.Kind == plan.Directory) == (c.To.Kind == plan.Directory)
	if c.From.Kind == plan.Absent || (c.To.Kind != plan.Absent && sameSort) {
		return nil
	}
	err := w.host.Remove(c.Path)
	if c.To.Kind == plan.Absent && errors.Is(err, host.ErrNotEmpty) {
		// Somebody has put something of theirs in it since the plan was made.
		return nil
	}
	return err
}

// sweep removes the staging directories from above the given paths.
func (w writer) sweep(names []string) error {
	dirs := map[string]bool{}
	for _, name := range names {
		for dir := range plan.Parents(name) {
			dirs[path.Join(dir, w.staging)] = true
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		if node, err := w.host.Lstat(dir); err != nil {
			return err
		} else if node.Kind != plan.Directory || node.UID != 0 {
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
