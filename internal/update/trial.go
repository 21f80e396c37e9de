package update

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host/health"
	"github.com/machinist-dev/machinist/internal/host/systemd"
)

var (
	// ErrOwed is returned by Commit while the trial is not yet in force.
	ErrOwed = errors.New("the config is not yet in force")
	// ErrUnverified is returned by Commit when the host has booted without
	// something that the trial set up for that boot.
	ErrUnverified = errors.New("the config has not taken effect")
	// ErrTrialBootSpent comes with ErrUnverified if the config had one boot to
	// prove itself, and the host has booted again without it.
	ErrTrialBootSpent = errors.New("the boot that tried it ended unconfirmed")
	// ErrOvertaken means that another process has changed the host meanwhile, as
	// the guard does at a deadline. Read the status again.
	ErrOvertaken = errors.New("the host has moved on")
)

// Terms put a trial under the guard. They hold all that it takes to judge and to
// undo the trial with no cluster.
type Terms struct {
	// ID is new for each change. The rollback of a trial keeps its terms.
	ID string `json:"id"`
	// Timeout is the running time after which the trial has failed.
	Timeout time.Duration `json:"timeoutNanoseconds"`
	// Attempt is the order that the change answers.
	Attempt string `json:"attempt,omitempty"`
	// Policy says what the way back costs.
	Policy   operatorv1.NodeDisruptionPolicy `json:"policy,omitzero"`
	Baseline health.Baseline                 `json:"baseline,omitzero"`
}

// Trial is a config that is on the disk and not yet confirmed.
type Trial struct {
	Target Target
	// Terms is nil if no guard watches the trial.
	Terms *Terms
	// Units are those that the trial enables, changes or restarts.
	Units []string
	// NeedsDrain is true if this trial, or one that it superseded, needed a drain.
	NeedsDrain bool
	// Owing is true until all the trial's actions have been carried out.
	Owing bool
	// DrainOwed is true while one of those needs a drained node.
	DrainOwed bool
	// RebootOwed is true until the host has booted with everything else in place.
	RebootOwed bool
	// LastGood says that the trial leads to the last good config, so that there is
	// nothing to roll back to. It is a rollback, a revert or a repair, or the host
	// has booted from a half-made change that is now undone.
	LastGood bool
	// Condemned says that a rollback has been decided, and is yet to be made.
	Condemned bool
}

func (s *session) trial() *Trial {
	t := s.state.Trial
	if t == nil {
		return nil
	}
	return &Trial{
		Target: t.Target, Terms: t.Terms, Units: t.Units, NeedsDrain: t.NeedsDrain,
		Owing: len(s.owed()) > 0, DrainOwed: s.owed().NeedsDrain(), RebootOwed: s.owed().Has(change.Reboot),
		LastGood: s.state.leadsBack(), Condemned: s.state.condemned(),
	}
}

// owed returns what the open trial has yet to carry out.
func (s *session) owed() change.Actions {
	trial := s.state.Trial
	// A boot counts only if nothing else was owed: otherwise it started the
	// host's services without that.
	if trial == nil || (slices.Equal(trial.Owed, change.Actions{{Type: change.Reboot}}) && trial.BootID != s.bootID) {
		return nil
	}
	return trial.Owed
}

// owing returns the open trial, or else one of the current config, with more to carry out.
func (s *session) owing(actions ...change.Action) *trial {
	next := trial{Target: s.state.Current}
	if s.state.Trial != nil {
		next = *s.state.Trial
	}
	next.Owed, next.BootID = s.owed().With(actions...), s.bootID
	next.NeedsDrain = next.NeedsDrain || next.Owed.NeedsDrain()
	return &next
}

// nextTrial returns a trial of the transaction that takes over the debts of the open one.
func (t *transaction) nextTrial() *trial {
	next := t.owing(t.plan.Actions...)
	next.Returning = t.undoing || (next.Target.Name != t.target.Name && t.target.Name == t.state.Current.Name)
	next.Target, next.Terms = t.target, t.terms
	units := slices.DeleteFunc(slices.Concat(next.Units, t.plan.Units()), func(name string) bool { return !systemd.IsUnitName(name) })
	next.Units = slices.Compact(slices.Sorted(slices.Values(units)))
	return next
}

// Verify returns the error that Commit would, if it can be told without committing.
func (e *Engine) Verify(ctx context.Context) error {
	return e.locked(ctx, func(s *session) error { return s.verify(ctx) })
}

func (s *session) verify(ctx context.Context) error {
	if s.state.condemned() {
		return fmt.Errorf("%w: %s is being rolled back", ErrOvertaken, s.state.Trial.Target.Name)
	}
	if owed := s.owed(); len(owed) > 0 {
		return fmt.Errorf("%w: it has yet to %s", ErrOwed, owed[0])
	}
	for _, part := range s.parts {
		if v, ok := part.(verifier); ok {
			err := v.verify(ctx, s.state.Records)
			if _, unanswered := errors.AsType[*fs.PathError](err); unanswered {
				return fmt.Errorf("checking that the config is in force: %w", err)
			} else if err != nil {
				return fmt.Errorf("%w: %w", ErrUnverified, err)
			}
		}
	}
	return nil
}

// Commit makes the trial the current config. With no trial it does nothing.
func (e *Engine) Commit(ctx context.Context) error {
	return e.locked(ctx, func(s *session) error {
		if s.state.Trial == nil {
			return nil
		}
		if err := s.verify(ctx); err != nil {
			return err
		}
		for _, part := range e.parts {
			if f, ok := part.(finisher); ok {
				if err := f.finish(ctx, s.store, &s.state.Records); err != nil {
					return err
				}
			}
		}
		if !s.state.leadsBack() {
			s.state.Rollback = nil
		}
		s.state.Current, s.state.Trial = s.state.Trial.Target, nil
		s.state.Records.KernelArguments = s.state.Records.KernelArguments.verified()
		return s.store.save(s.state)
	})
}
