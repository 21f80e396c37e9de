package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"syscall"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
)

// parentsMark is an empty directory that says that every directory between its parent
// and the state directory is ours. It exists only while the state cannot say so, which
// is while the state directory is being created or removed.
const parentsMark = change.TempPrefix + "parents"

// Init makes the state directory, and its parents on a root that lacks them.
func (s *Store) Init() error {
	below, err := s.findMark()
	if err == nil && below == "" {
		below, err = s.NearestDir(s.Dir)
	}
	if err == nil && below != path.Dir(s.Dir) {
		err = s.mark(below)
	}
	if err == nil {
		_, err = s.MkdirAll(s.Dir, privateDir)
	}
	return err
}

// RecordParents calls save if Init has made parents, with the nearest directory that
// the host had. Destroy needs that.
func (s *Store) RecordParents(save func(createdBelow string) error) error {
	below, err := s.findMark()
	if err != nil || below == "" {
		return err
	}
	if err := save(below); err != nil {
		return err
	}
	return s.Remove(path.Join(below, parentsMark))
}

// Leftovers names what a tidy store holds besides the state.
func (s *Store) Leftovers() ([]string, error) {
	names, err := s.ReadDir(s.Dir)
	names = slices.DeleteFunc(names, func(name string) bool { return name == StateFile || name == originalsDir })
	for i, name := range names {
		names[i] = fmt.Sprintf("%q, which is not Machinist's", name)
		if name == displacedDir {
			names[i] = "the copies in " + DisplacedDir
		}
	}
	return names, err
}

// Destroy removes a tidy store with the parents that were made for it, or finishes an earlier attempt at that.
func (s *Store) Destroy(createdBelow string) error {
	marked, err := s.findMark()
	if err != nil {
		return err
	}
	below := cmp.Or(marked, createdBelow)
	// A root may have been moved since the state was written.
	if !slices.Contains(slices.Collect(change.Parents(s.Dir)), below) {
		below = ""
	} else if err := s.mark(below); err != nil {
		return err
	}
	if s.Exists {
		if err := s.removeDir(); err != nil {
			return err
		}
	}
	if below == "" {
		return nil
	}
	for dir := range change.Parents(s.Dir) {
		if dir == below {
			break
		}
		if err := s.removeIfUnused(dir); err != nil {
			return err
		}
	}
	return s.Remove(path.Join(below, parentsMark))
}

func (s *Store) removeDir() error {
	for _, name := range []string{originalsDir, StateFile} {
		if err := s.Remove(s.Path(name)); err != nil {
			return err
		}
	}
	// A directory that a symlink leads to was provided by whoever made the link.
	parent, err := change.Resolve(s.Host, path.Dir(change.StateDir))
	if err != nil || path.Join(parent, path.Base(change.StateDir)) != s.Dir {
		return err
	}
	return s.removeIfUnused(s.Dir)
}

// removeIfUnused removes a directory, unless it has entries or is a mount point.
func (s *Store) removeIfUnused(dir string) error {
	if err := s.Remove(dir); !errors.Is(err, host.ErrNotEmpty) && !errors.Is(err, syscall.EBUSY) {
		return err
	}
	return nil
}

func (s *Store) mark(dir string) error {
	err := s.Create(path.Join(dir, parentsMark), change.Node{Kind: change.Directory, Mode: privateDir}, nil)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return s.SyncDir(dir)
}

// findMark returns the directory that holds the mark, if one does.
func (s *Store) findMark() (string, error) {
	for dir := range change.Parents(path.Dir(s.Dir)) {
		if node, err := s.Lstat(path.Join(dir, parentsMark)); err != nil {
			return "", err
		} else if node.Kind == change.Directory && node.UID == 0 {
			return dir, nil
		}
	}
	return "", nil
}
