package store

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"syscall"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
)

// Init makes the state directory, and its parents on a root that lacks them.
func (s *Store) Init() error {
	_, err := s.MkdirAll(s.Dir, privateDir)
	return err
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

// Destroy removes a tidy store. Its parents stay.
func (s *Store) Destroy() error {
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
	// It may be a mount point.
	if err := s.Remove(s.Dir); !errors.Is(err, host.ErrNotEmpty) && !errors.Is(err, syscall.EBUSY) {
		return err
	}
	return nil
}
