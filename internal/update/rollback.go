package update

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/change"
)

// Rollback is the host's record of the last config that it undid.
type Rollback struct {
	machinistv1.Rollback
	// Attempt is the order under which the config was tried.
	Attempt string `json:"attempt,omitempty"`
}

// Failure says why a trial has failed.
type Failure struct {
	Reason  string
	Journal []string
	// Reboot asks for one even if the way back would need none.
	Reboot bool
}

func (f Failure) record(terms *Terms, config string) *Rollback {
	return &Rollback{
		Rollback: machinistv1.Rollback{ID: terms.ID, Config: config, Reason: f.Reason, Time: metav1.Now(), Journal: f.Journal},
		Attempt:  terms.Attempt,
	}
}

// leadsBack reports whether there is a trial, and it is of the last good config.
func (s *state) leadsBack() bool {
	return s.Trial != nil && (s.Trial.Returning || s.Trial.Target.Name == s.Current.Name)
}

// condemned reports whether the open trial is the one that the rollback speaks of.
func (s *state) condemned() bool {
	return s.Trial != nil && !s.leadsBack() && s.Trial.Terms != nil && s.Rollback != nil && s.Rollback.ID == s.Trial.Terms.ID
}

// RollBack records that the open trial has failed, and puts the last good config
// back on the disk, as a trial that Activate puts into force. Once the failure is
// on record, the config cannot be committed, and a repeated call keeps the first
// reason. With no guarded trial to undo, it does nothing.
func (e *Engine) RollBack(ctx context.Context, failure Failure) error {
	return e.locked(ctx, func(s *session) error {
		open := s.state.Trial
		if open == nil || open.Terms == nil || s.state.leadsBack() {
			return nil
		}
		if !s.state.condemned() {
			s.state.Rollback = failure.record(open.Terms, open.Target.Name)
			if failure.Reboot {
				s.state.Trial = s.owing(change.Action{Type: change.Reboot})
			}
			if err := s.store.save(s.state); err != nil {
				return err
			}
		}
		// Drift elsewhere is none of a rollback's business, and could cost a reboot.
		s.Engine = e.With(Options{Policy: change.NewPolicy(open.Terms.Policy), Leaves: func(string) bool { return true }})
		err := s.goBack(ctx, s.state.Current, open.Terms)
		for _, partial := range withoutDownloads(s.state.Current, open.Target) {
			if err == nil || ctx.Err() != nil {
				break
			}
			logr.FromContextOrDiscard(ctx).Error(err, "Cannot roll back in full; leaving packages or the OS image for later")
			if err = s.settle(ctx); err == nil {
				err = s.goBack(ctx, partial, open.Terms)
			}
		}
		if err != nil {
			return fmt.Errorf("rolling back %s: %w", open.Target.Name, err)
		}
		return nil
	})
}

func (s *session) goBack(ctx context.Context, target Target, terms *Terms) error {
	t, err := s.begin(ctx, target)
	if err != nil {
		return err
	}
	t.terms, t.undoing = terms, true
	return t.run(ctx)
}

// withoutDownloads returns ever lesser forms of the good config. Its packages and
// image may take the very network that the bad one has cut, so these do without
// fetching packages, then without the image, and last without removing packages.
func withoutDownloads(good, bad Target) []Target {
	forms := []Target{good}
	good.Name += incomplete
	good.Spec.Extensions = slices.DeleteFunc(slices.Clone(good.Spec.Extensions), func(name string) bool {
		return !slices.Contains(bad.Spec.Extensions, name)
	})
	forms = append(forms, good)
	good.Spec.OSImageURL = bad.Spec.OSImageURL
	forms = append(forms, good)
	good.Spec.Extensions = bad.Spec.Extensions
	return slices.CompactFunc(append(forms, good), func(a, b Target) bool {
		return slices.Equal(a.Spec.Extensions, b.Spec.Extensions) && a.Spec.OSImageURL == b.Spec.OSImageURL
	})[1:]
}

// crash is an update during which the host went down.
type crash struct {
	ID      string `json:"id"`
	Attempt string `json:"attempt"`
}

// countCrash records a change as rolled back once the host has gone down in it twice.
// One time may be a power cut; more would loop.
func (s *state) countCrash(j *journal) {
	if j.Terms == nil || j.Terms.Attempt == "" || strings.TrimSuffix(j.Config, incomplete) == s.Current.Name {
		return
	}
	if s.Crash.Attempt == j.Terms.Attempt && s.Crash.ID != j.Terms.ID {
		s.Rollback = Failure{Reason: "the host went down twice while it was being written"}.record(j.Terms, j.Config)
	}
	s.Crash = crash{ID: j.Terms.ID, Attempt: j.Terms.Attempt}
}

// Abort is Recover for a change whose process had to be ended. It records the
// change as rolled back, or it would be made again, and hang again.
func (e *Engine) Abort(ctx context.Context, change Change, failure Failure) error {
	return e.locked(ctx, func(s *session) error {
		known := s.state.Rollback != nil && s.state.Rollback.ID == change.Terms.ID
		if known || s.state.Serial >= change.Serial || change.Config == s.state.Current.Name {
			return nil
		}
		s.state.Rollback = failure.record(change.Terms, change.Config)
		if s.state.Trial != nil {
			// It is the trial that the change was to supersede, and as unproved.
			s.state.Trial.Terms = change.Terms
		}
		return errors.Join(s.store.save(s.state), s.store.tidy(s.state))
	})
}

// Change is a guarded update that is being written, or was when its process died.
type Change struct {
	Serial uint64
	Config string
	Terms  *Terms
}

// Peek is Status for the guard, which must see the host while a hung process holds
// the lock. It takes no lock and undoes nothing.
func (e *Engine) Peek() (Status, *Change, error) {
	bootID, err := e.host.BootID()
	if err != nil {
		return Status{}, nil, err
	}
	store, err := openStore(e.host)
	if err != nil || !store.exists {
		return Status{BootID: bootID}, nil, err
	}
	s := &session{Engine: e, store: store, bootID: bootID}
	var j *journal
	if s.state, j, err = store.load(); err != nil {
		return Status{}, nil, err
	}
	if j == nil || j.Terms == nil || j.Serial <= s.state.Serial {
		return s.status(), nil, nil
	}
	return s.status(), &Change{Serial: j.Serial, Config: j.Config, Terms: j.Terms}, nil
}
