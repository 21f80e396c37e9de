package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-logr/logr"

	"github.com/machinist-dev/machinist/internal/host/systemd"
	"github.com/machinist-dev/machinist/internal/plan"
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
	store, err := openStore(e.host)
	if err != nil {
		return err
	}
	s := &session{Engine: e, store: store}
	if s.bootID, err = e.host.BootID(); err != nil {
		return err
	}
	if !store.exists {
		return f(s)
	}
	unlock, err := e.host.Lock(ctx, store.dir)
	if err != nil {
		return err
	}
	defer unlock()
	if err := s.settle(ctx); err != nil {
		return err
	}
	return f(s)
}

// owed returns what the open trial has yet to carry out.
func (s *session) owed() plan.Actions {
	trial := s.state.Trial
	// A boot counts only if nothing else was owed: otherwise it started the
	// host's services without that.
	if trial == nil || (slices.Equal(trial.Owed, plan.Actions{{Type: plan.Reboot}}) && trial.BootID != s.bootID) {
		return nil
	}
	return trial.Owed
}

// trialOf returns a trial that takes over the debts of the open one.
func (s *session) trialOf(target Target, actions plan.Actions) *trial {
	owed := s.owed().With(actions...)
	return &trial{
		Target: target, Owed: owed, BootID: s.bootID,
		NeedsDrain: owed.NeedsDrain() || (s.state.Trial != nil && s.state.Trial.NeedsDrain),
	}
}

func (s *session) plan(ctx context.Context, target Target) (plan.Plan, []step, error) {
	config, err := plan.Parse(target.Spec)
	if err != nil {
		return plan.Plan{}, nil, err
	}
	p := plan.Plan{Actions: s.owed()}
	steps := make([]step, len(s.parts))
	for i, part := range s.parts {
		if steps[i], err = part.plan(ctx, planInput{config: config, records: s.state.Records, store: s.store}, &p); err != nil {
			return plan.Plan{}, nil, err
		}
	}
	if err := s.store.checkWritable(); err != nil {
		return plan.Plan{}, nil, plan.RefuseHost(plan.StateDir, "Machinist cannot keep its state there: %v", err)
	}
	if p.NeedsReboot() {
		if err := systemd.CanReboot(s.host); err != nil {
			return plan.Plan{}, nil, plan.RefuseHost("the config needs a reboot", "this host cannot be rebooted: %v", err)
		}
	}
	return p, steps, nil
}

func (s *session) planWithin(ctx context.Context, target Target, prepared plan.Plan) (plan.Plan, []step, error) {
	p, steps, err := s.plan(ctx, target)
	if err == nil && !prepared.Actions.Covers(p.Actions) {
		err = ErrPlanOutdated
	}
	return p, steps, err
}

// transact makes a planned change, or leaves the host as it was.
func (s *session) transact(ctx context.Context, target Target, p plan.Plan, steps []step) error {
	next := s.state
	next.Serial++
	next.Trial = s.trialOf(target, p.Actions)
	err := s.attempt(ctx, next, steps)

	// The disk decides what happened, exactly as it would after a crash.
	cleanup := s.settle(context.WithoutCancel(ctx))
	if cleanup == nil {
		cleanup = s.store.tidy(s.state)
	}
	if err != nil && s.state.Serial != next.Serial {
		return errors.Join(err, cleanup)
	}
	if cleanup != nil {
		logr.FromContextOrDiscard(ctx).Error(cleanup, "Could not tidy up after an update; the next operation will")
	}
	return nil
}

func (s *session) attempt(ctx context.Context, next state, steps []step) error {
	if err := s.store.secure(); err != nil {
		return err
	}
	j := journal{Version: formatVersion, Serial: next.Serial, BootID: s.bootID, Actions: next.Trial.Owed}
	for _, step := range steps {
		if err := step.prepare(ctx, &next.Records, &j.Undo); err != nil {
			return err
		}
	}
	// The next state is written ahead, so that a disk which fills up cannot
	// fail the update at its very end.
	if err := s.store.stageState(next); err != nil {
		return err
	}
	if err := s.store.saveJournal(j); err != nil {
		return err
	}
	for _, step := range steps {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := step.apply(ctx); err != nil {
			return err
		}
	}
	return s.store.publish(stateFile)
}

// settle loads the state and closes the journal, if there is one. The update
// that wrote it is complete if the state has its serial, and is undone if not.
func (s *session) settle(ctx context.Context) error {
	state, j, err := s.store.load()
	if err != nil {
		return err
	}
	if s.state = state; j == nil {
		return nil
	}
	if state.Serial != j.Serial {
		if err := s.undo(ctx, j); err != nil {
			return fmt.Errorf("undoing an unfinished update: %w", err)
		}
	}
	return s.store.removeJournal()
}

func (s *session) undo(ctx context.Context, j *journal) error {
	for _, part := range slices.Backward(s.parts) {
		if err := part.undo(ctx, s.store, j.Undo); err != nil {
			return err
		}
	}
	if j.BootID == s.bootID || len(j.Actions) == 0 {
		return nil
	}
	// The host has booted from a half-made change. Its disk is the old config
	// again, but what is running is not.
	target := s.state.Current
	if s.state.Trial != nil {
		target = s.state.Trial.Target
	}
	s.state.Trial = s.trialOf(target, j.Actions)
	return s.store.save(s.state)
}
