package update

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-logr/logr"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host/systemd"
)

// transaction is a planned update.
type transaction struct {
	*session
	target Target
	plan   change.Plan
	input  planInput
	// steps go with the engine's parts. A part with nothing to do has none.
	steps []step
	// forced says that the host's force file has asked for this.
	forced bool
	// settings are those of the trial that it opens.
	settings *RollbackSettings
	// undoing says that it is a rollback.
	undoing bool
}

func (s *session) begin(ctx context.Context, target Target) (*transaction, error) {
	config, err := change.Parse(target.Spec)
	if err != nil {
		return nil, err
	}
	records, err := s.followMoves()
	if err != nil {
		return nil, err
	}
	t := &transaction{
		session: s, target: target, settings: s.options.RollbackSettings, plan: change.Plan{Actions: s.pendingActions()}, steps: make([]step, len(s.parts)),
		input: planInput{Options: s.options, config: config, records: records, store: s.store, serial: s.state.Serial + 1, ahead: &change.Ahead{}},
	}
	t.input.onTrial = s.state.Trial != nil
	t.input.repairing = s.state.Trial == nil && target.sameAs(s.state.Current)
	t.input.returning = target.Name == "" || s.state.isLastGood(target)
	if s.state.Records.StaleTrust {
		t.plan.Actions = t.plan.Actions.With(change.TrustCost()...)
	}
	if s.options.Reboot {
		t.plan.Actions = t.plan.Actions.With(change.Action{Type: change.Reboot})
	}
	if t.forced, err = s.isForced(); err != nil {
		return nil, err
	} else if t.forced {
		t.input.IgnoreDrift, t.plan.Actions = nil, t.plan.Actions.With(change.Action{Type: change.Reboot})
	}
	for i, part := range s.parts {
		if t.steps[i], err = part.plan(ctx, t.input, &t.plan); err != nil {
			return nil, err
		}
	}
	if err := s.store.checkWritable(); err != nil {
		return nil, change.RefuseHost(change.StateDir, "Machinist cannot keep its state there: %v", err)
	}
	return t, t.checkActions()
}

func (t *transaction) checkActions() error {
	switch {
	case t.options.Offline:
	case t.plan.NeedsReboot():
		if err := systemd.CanReboot(t.host); err != nil {
			return change.RefuseHost("the config needs a reboot", "this host cannot be rebooted: %v", err)
		}
	case len(t.plan.Actions) > 0:
		if err := t.host.Live(); err != nil {
			return change.RefuseHost("the config needs to "+t.plan.Actions[0].String(), "this host takes no commands: %v", err)
		}
	}
	return nil
}

func (s *session) isForced() (bool, error) {
	if s.options.Offline {
		return false, nil
	}
	node, err := s.host.Lstat(change.ForceFile)
	return node.Kind == change.File, err
}

// beginWithin begins a transaction that needs no more disruption than was prepared for.
func (s *session) beginWithin(ctx context.Context, target Target, prepared change.Plan) (*transaction, error) {
	t, err := s.begin(ctx, target)
	if err == nil && !prepared.Actions.Covers(t.plan.Actions) {
		return nil, ErrPlanOutdated
	}
	return t, err
}

// run makes the change, or leaves the host as it was.
func (t *transaction) run(ctx context.Context) error {
	serial := t.state.Serial + 1
	err := t.attempt(ctx)

	// The disk decides what happened, exactly as it would after a crash.
	cleanup := t.recover(context.WithoutCancel(ctx))
	if cleanup == nil {
		cleanup = t.store.tidy(t.state)
	}
	if err != nil && t.state.Serial != serial {
		return errors.Join(err, cleanup)
	}
	if t.forced {
		// The reboot is pending now. It would clear /run on most hosts, but not on all.
		cleanup = errors.Join(cleanup, t.host.Remove(change.ForceFile))
	}
	if cleanup != nil {
		logr.FromContextOrDiscard(ctx).Error(cleanup, "Could not tidy up after an update; the next operation will")
	}
	return nil
}

// attempt prepares all steps and then applies them, so that most failures come
// before any change. Where packages or accounts come first, there are more such
// rounds: what those bring to the disk is known only afterwards.
func (t *transaction) attempt(ctx context.Context) error {
	if err := t.store.secure(); err != nil {
		return err
	}
	next := t.state
	next.Serial, next.Crash, next.Failures, next.Records = next.Serial+1, crash{}, failures{}, t.input.records
	j := &journal{Version: formatVersion, Serial: next.Serial, BootID: t.bootID, Config: t.target.Name, Incomplete: t.target.Incomplete, Settings: t.settings}
	done, ahead := 0, *t.input.ahead
	for i, part := range t.parts {
		_, isAccounts := part.(accounts)
		if _, isPaths := part.(paths); (isAccounts && ahead.Packages) || (isPaths && ahead.Any()) {
			if err := t.round(ctx, t.steps[done:i], &next, j); err != nil {
				return err
			}
			t.input.records, done = next.Records, i
			if err := t.planAgain(ctx, i); err != nil {
				return err
			}
		}
	}
	if err := t.round(ctx, t.steps[done:], &next, j); err != nil {
		return err
	}
	return t.store.publish(stateFile)
}

func (t *transaction) planAgain(ctx context.Context, i int) (err error) {
	before := t.plan.Actions
	*t.input.ahead = change.Ahead{}
	if t.steps[i], err = t.parts[i].plan(ctx, t.input, &t.plan); err != nil {
		return err
	}
	if !t.options.Offline && !before.Covers(t.plan.Actions) {
		return fmt.Errorf("with its new accounts in place, the config needs a drain that was not foreseen: %v", t.plan.Actions)
	}
	return nil
}

func (t *transaction) round(ctx context.Context, steps []step, next *state, j *journal) error {
	steps = slices.DeleteFunc(slices.Clone(steps), func(s step) bool { return s == nil })
	for _, step := range steps {
		if err := step.prepare(ctx, &next.Records, &j.Undo); err != nil {
			return err
		}
	}
	next.Records.StaleTrust = t.options.Offline && t.target.Name != "" && t.plan.Actions.Has(change.RefreshTrust)
	if t.options.Offline {
		next.Current, next.Trial, next.Rollback = t.target, nil, nil
		if (len(t.plan.Deferred) > 0 && t.target.Name != "") || next.Records.StaleTrust {
			next.Current.Incomplete = true
		}
	} else {
		next.Trial = t.nextTrial()
		j.Actions = next.Trial.Pending
	}
	// The next state is written ahead, so that a disk which fills up cannot
	// fail the update at its very end.
	if err := t.store.stageState(*next); err != nil {
		return err
	}
	if err := t.store.saveJournal(*j); err != nil {
		return err
	}
	if start := t.options.StartGuard; start != nil {
		if err := start(ctx); err != nil {
			return err
		}
	}
	for _, step := range steps {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := step.apply(ctx); err != nil {
			return err
		}
	}
	return nil
}
