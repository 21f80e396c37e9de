package update

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// session is one stay under the host's lock.
type session struct {
	*Engine
	store  *store
	state  state
	bootID string
}

// locked calls f with the lock held and no change half made. A new host has
// nothing to lock and nothing to read.
func (e *Engine) locked(ctx context.Context, f func(*session) error) error {
	return e.holding(ctx, func(s *session) error {
		if s.store.exists {
			if err := s.recover(ctx); err != nil {
				return err
			}
		}
		if e.expected != nil && *e.expected != s.state.Serial {
			return ErrConflict
		}
		return f(s)
	})
}

func (s *session) status() Status {
	return Status{
		Current: s.state.Current, Trial: s.trial(), Rollback: s.state.Rollback, BootID: s.bootID, Serial: s.state.Serial,
		Displaced: s.state.Records.Displaced,
	}
}

// recover loads the state and closes the journal, if there is one. The update
// that wrote it is complete if the state has its serial, and is undone if not.
func (s *session) recover(ctx context.Context) error {
	state, j, err := s.store.load()
	if err != nil {
		return err
	}
	if s.state = state; j != nil {
		if err := s.close(ctx, j); err != nil {
			return err
		}
	}
	if !s.canResume() {
		return nil
	}
	if j, err = s.resume(); err != nil {
		return err
	}
	return s.close(ctx, j)
}

func (s *session) close(ctx context.Context, j *journal) error {
	if s.state.Serial != j.Serial {
		if err := s.undo(ctx, j); err != nil {
			return fmt.Errorf("undoing an unfinished update: %w", err)
		}
	}
	return s.store.removeJournal()
}

func (s *session) undo(ctx context.Context, j *journal) error {
	// The update's package manager may have outlived its process.
	limited, cancel := s.limitWait(ctx)
	defer cancel()
	if err := s.host.WaitForDetached(limited); err != nil {
		return err
	}
	log, err := s.spareOthers(j.Undo, j.Serial)
	if err != nil {
		return err
	}
	if s.options.Offline {
		if log, err = s.postpone(log); err != nil {
			return err
		}
	}
	for _, part := range slices.Backward(s.parts) {
		if err := part.undo(ctx, s.store, log); err != nil {
			return err
		}
	}
	if j.BootID == s.bootID || len(j.Actions) == 0 {
		return nil
	}
	// The host has booted from a half-made change. Its disk is the old config
	// again, but what is running is not.
	s.state.countCrash(*j.change())
	s.state.Trial = s.trialWith(j.Actions...)
	s.state.Trial.Settings = cmp.Or(s.state.Trial.Settings, j.Settings)
	return s.store.save(s.state)
}
