package update

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"reflect"
	"slices"
	"syscall"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/config/ignition"
	"github.com/machinist-dev/machinist/internal/host"
)

// parentsMark is an empty directory that stands in for state.CreatedBelow while
// the state directory is being created or removed. Whatever lies between the
// mark's parent and the state directory is ours.
const parentsMark = change.TempPrefix + "parents"

var (
	// ErrInterrupted is returned by Preview when an update was cut short.
	ErrInterrupted = errors.New("an interrupted update has to be undone first")
	// ErrBusy means that another process has held the lock for all of Options.LockTimeout.
	ErrBusy = errors.New("the host is busy")
)

// holding calls f with the lock held, if there is a state directory to lock.
func (e *Engine) holding(ctx context.Context, f func(*session) error) error {
	bootID, err := e.host.BootID()
	if err != nil {
		return err
	}
	for {
		store, err := openStore(e.host)
		if err != nil {
			return err
		}
		s := &session{Engine: e, store: store, bootID: bootID}
		if !store.exists {
			return f(s)
		}
		limited, cancel := e.limitWait(ctx)
		unlock, err := e.host.Lock(limited, store.dir)
		cancel()
		if errors.Is(err, fs.ErrNotExist) && ctx.Err() == nil {
			continue // The holder that we waited for has removed the directory.
		} else if err != nil {
			return err
		}
		defer unlock()
		return f(s)
	}
}

// limitWait applies Options.LockTimeout.
func (e *Engine) limitWait(ctx context.Context) (context.Context, func()) {
	if e.options.LockTimeout == 0 {
		return ctx, func() {}
	}
	return context.WithTimeoutCause(ctx, e.options.LockTimeout, ErrBusy)
}

// lockRoot keeps other engines out while the state directory, and so the usual
// lock, comes and goes with its parents. A running host has those parents, and
// any of its users could hold this lock, so it is for offline roots only.
func (e *Engine) lockRoot(ctx context.Context) (unlock func(), err error) {
	if !e.options.Offline {
		return func() {}, nil
	}
	return e.host.Lock(ctx, "/")
}

// withStore is locked, but gives a new host its state directory first, unless
// the target is bound to be turned down.
func (e *Engine) withStore(ctx context.Context, target Target, prepared change.Plan, f func(*session) error) error {
	unlock, err := e.lockRoot(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	for done := false; !done && err == nil; {
		err = e.locked(ctx, func(s *session) error {
			if done = s.store.exists; done {
				if err := s.recordParents(); err != nil {
					return err
				}
				return f(s)
			}
			if _, err := s.beginWithin(ctx, target, prepared); err != nil {
				return err
			}
			return s.store.create()
		})
	}
	return err
}

// recordParents moves what a mark says into the state.
func (s *session) recordParents() error {
	below, err := s.store.findMark()
	if err != nil || below == "" {
		return err
	}
	s.state.CreatedBelow = below
	if err := s.store.save(s.state); err != nil {
		return err
	}
	return s.host.Remove(path.Join(below, parentsMark))
}

// Preview is Plan for a caller that must not write anything, not even to recover.
func (e *Engine) Preview(ctx context.Context, target Target) (change.Plan, error) {
	var p change.Plan
	err := e.holding(ctx, func(s *session) error {
		state, j, err := s.store.load()
		if err != nil {
			return err
		}
		if s.state = state; (j != nil && j.Serial != state.Serial) || s.canResume() {
			return ErrInterrupted
		}
		t, err := s.begin(ctx, target)
		if err == nil {
			p = t.plan
		}
		return err
	})
	return p, err
}

// HasState reports whether the host has a state directory. It writes nothing.
func (e *Engine) HasState() (bool, error) {
	store, err := openStore(e.host)
	return err == nil && store.exists, err
}

// Forget removes the state directory, with the parents that were created for it.
// If something still needs the directory, it stays, and Forget names those things.
func (e *Engine) Forget(ctx context.Context) (keptFor []string, err error) {
	unlock, err := e.lockRoot(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	err = e.locked(ctx, func(s *session) (err error) {
		if keptFor = s.state.needs(); len(keptFor) > 0 {
			return nil
		}
		if err := s.store.tidy(s.state); err != nil {
			return err
		}
		if keptFor, err = s.store.strangers(); err != nil || len(keptFor) > 0 {
			return err
		}
		return s.store.remove(s.state.CreatedBelow)
	})
	return keptFor, err
}

// needs names what would be lost with the state.
func (s *state) needs() []string {
	var needs []string
	if s.Trial != nil {
		needs = append(needs, "an update that is not yet committed")
	}
	if s.Current.Name != "" {
		needs = append(needs, "the config "+s.Current.Name)
	}
	records := s.Records
	// Copies count for as long as they are on the disk.
	records.Displaced = nil
	if records.OSImage.Wanted.Name == "" {
		// Only a trial has a use for the record of the way back to the host's own image.
		records.OSImage = osImageRecord{}
	}
	// By reflection, so that no part, present or future, can lose its records.
	for field, value := range reflect.ValueOf(records).Fields() {
		if !value.IsZero() {
			needs = append(needs, "the record of "+ignition.JSONName(field))
		}
	}
	return needs
}

// create makes the state directory.
func (s *store) create() error {
	below, err := s.findMark()
	if err == nil && below == "" {
		below, err = s.host.NearestDir(s.dir)
	}
	if err == nil && below != path.Dir(s.dir) {
		err = s.mark(below)
	}
	if err == nil {
		_, err = s.host.MkdirAll(s.dir, privateDir)
	}
	return err
}

// strangers names what a tidy store holds that Machinist did not write.
func (s *store) strangers() ([]string, error) {
	names, err := s.host.ReadDir(s.dir)
	names = slices.DeleteFunc(names, func(name string) bool { return name == stateFile || name == originalsDir })
	for i, name := range names {
		names[i] = fmt.Sprintf("%q, which is not Machinist's", name)
		if name == displacedDir {
			names[i] = "the copies in " + DisplacedDir
		}
	}
	return names, err
}

// remove takes a tidy store away, or finishes an earlier attempt at that.
func (s *store) remove(createdBelow string) error {
	marked, err := s.findMark()
	if err != nil {
		return err
	}
	below := cmp.Or(marked, createdBelow)
	// A root may have been moved about since the state was written.
	if !slices.Contains(slices.Collect(change.Parents(s.dir)), below) {
		below = ""
	} else if err := s.mark(below); err != nil {
		return err
	}
	if s.exists {
		if err := s.removeDir(); err != nil {
			return err
		}
	}
	if below == "" {
		return nil
	}
	for dir := range change.Parents(s.dir) {
		if dir == below {
			break
		}
		if err := s.removeIfUnused(dir); err != nil {
			return err
		}
	}
	return s.host.Remove(path.Join(below, parentsMark))
}

func (s *store) removeDir() error {
	for _, name := range []string{originalsDir, stateFile} {
		if err := s.host.Remove(s.path(name)); err != nil {
			return err
		}
	}
	// A directory that a symlink leads to was provided by whoever made the link.
	parent, err := change.Resolve(s.host, path.Dir(change.StateDir))
	if err != nil || path.Join(parent, path.Base(change.StateDir)) != s.dir {
		return err
	}
	return s.removeIfUnused(s.dir)
}

// removeIfUnused removes a directory, unless it has entries or is a mount point.
func (s *store) removeIfUnused(dir string) error {
	if err := s.host.Remove(dir); !errors.Is(err, host.ErrNotEmpty) && !errors.Is(err, syscall.EBUSY) {
		return err
	}
	return nil
}

func (s *store) mark(dir string) error {
	err := s.host.Create(path.Join(dir, parentsMark), change.Node{Kind: change.Directory, Mode: privateDir}, nil)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return s.host.SyncDir(dir)
}

// findMark returns the directory that holds the mark, if one does.
func (s *store) findMark() (string, error) {
	for dir := range change.Parents(path.Dir(s.dir)) {
		if node, err := s.host.Lstat(path.Join(dir, parentsMark)); err != nil {
			return "", err
		} else if node.Kind == change.Directory && node.UID == 0 {
			return dir, nil
		}
	}
	return "", nil
}
