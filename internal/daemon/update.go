package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	logf "sigs.k8s.io/controller-runtime/pkg/log"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/apply"
	"github.com/machinist-dev/machinist/internal/nodestate"
	"github.com/machinist-dev/machinist/internal/plan"
)

// rebootInterval is how long a reboot may take to begin before it is asked for again.
const rebootInterval = 30 * time.Second

// update is one pass of the daemon. It holds no progress of its own: that is in
// the host's record and on the Node, so a pass can start anywhere. It goes as
// far as it can, and returns where it would have to wait:
//
//	plan -> [drain] -> apply -> activate -> confirm -> commit -> [uncordon] -> Done
type update struct {
	*reconciler
	report *report
	host   apply.Status
	// recheck asks for another pass, where no event would bring one.
	recheck time.Duration
}

// step is where a pass starts.
type step int

const (
	// resting has no order to follow.
	resting step = iota
	// start plans the way to the desired config, and sets out.
	start
	// settle takes the open trial on to its commit.
	settle
	// conclude gives the node back.
	conclude
)

func firstStep(n nodestate.Node, host apply.Status) step {
	goal := goalOf(n, host)
	switch {
	case !n.Announced():
		return resting
	case host.Trial != nil && host.Trial.Target.Name == goal:
		return settle
	case host.Trial != nil && host.Trial.RebootOwed && n.Phase == machinistv1.PhaseRebooting:
		// The host may be going down already. Turning back now could report
		// Done, and free the slot, just as the node leaves.
		return settle
	case host.Trial != nil:
		return start
	case !n.MidUpdate() && (!n.Failed() || n.Answered()):
		// Neither drift nor a fault that met an idle node is a licence to start.
		return resting
	case host.Current.Name == goal && n.Answered() &&
		(n.Phase == machinistv1.PhaseConfirming || n.Phase == machinistv1.PhaseUncordoning):
		// Planning again would loop through reboots if something at boot edits a managed file.
		return conclude
	default:
		return start
	}
}

// goalOf returns the config to reach. Without a desired one, that is the last good one.
func goalOf(n nodestate.Node, host apply.Status) string {
	return cmp.Or(n.Desired, host.Current.Name)
}

func (u *update) advance(ctx context.Context) error {
	if err := u.recover(ctx); err != nil {
		return failuref("recovering from an interrupted update: %w", err)
	}
	if err := u.readHost(ctx); err != nil {
		return err
	}
	switch firstStep(u.report.Node, u.host) {
	case start:
		return u.start(ctx)
	case settle:
		return u.finish(ctx)
	case conclude:
		return u.conclude(ctx)
	default:
		return u.rest(ctx)
	}
}

func (u *update) readHost(ctx context.Context) (err error) {
	if u.host, err = u.engine.Status(ctx); err != nil {
		return failuref("reading the host's state: %w", err)
	}
	return nil
}

func (u *update) start(ctx context.Context) error {
	if u.report.Failed() && u.report.object.Annotations[machinistv1.AbandonedAnnotation] == u.report.Order() {
		return nil
	}
	way, err := u.prepare(ctx)
	var failed *failure
	if errors.As(err, &failed) || errors.Is(err, errAwaitingConfigs) {
		return u.turnDown(ctx, err)
	} else if err != nil {
		return err
	}
	if way.changes.Empty() && u.host.Trial == nil {
		return u.adopt(ctx, way)
	}

	if err := way.engine.Download(ctx, way.target); err != nil {
		return u.turnDown(ctx, failuref("downloading for %s: %w", way.target.Name, err))
	}
	if way.changes.NeedsDrain() && !u.report.Drained() {
		return u.report.requestDrain(ctx)
	}
	// This write fails if the order or the cordon has changed since the Node was read.
	if err := u.report.enter(ctx, machinistv1.PhaseApplying); err != nil {
		return err
	}
	logf.FromContext(ctx).Info("Applying a config", "config", way.target.Name, "actions", fmt.Sprint(way.changes.Actions))
	if err := way.engine.Apply(ctx, way.target, way.changes); isRefusal(err) {
		// Packages were installed to find this out. Do not do so every minute.
		u.report.note(machinistv1.AbandonedAnnotation, u.report.Order())
		return u.turnDown(ctx, failuref("%s: %w", way.target.Name, err))
	} else if err != nil {
		return failuref("applying %s: %w", way.target.Name, err)
	}
	if err := u.readHost(ctx); err != nil {
		return err
	}
	return u.finish(ctx)
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*plan.RefusedError](err)
	return refused
}

// adopt records a config that the host already matches.
func (u *update) adopt(ctx context.Context, way route) error {
	if err := way.engine.Apply(ctx, way.target, way.changes); err != nil {
		return failuref("recording %s: %w", way.target.Name, err)
	}
	if err := u.commit(ctx); err != nil {
		return err
	}
	u.report.note(machinistv1.OutcomeAnnotation, string(machinistv1.OutcomeMatched))
	return u.conclude(ctx)
}

// turnDown reports that the desired config cannot be started. The node is first
// brought to rest and given back, in case an earlier order had got further.
func (u *update) turnDown(ctx context.Context, cause error) error {
	if u.host.Trial != nil {
		if committed, err := u.settle(ctx); !committed {
			return err
		}
	}
	if u.report.Drain.IsDrain() {
		if err := u.report.requestUncordon(ctx, u.host.Current.Name); err != nil {
			return err
		}
	}
	if errors.Is(cause, errAwaitingConfigs) {
		return u.report.awaitConfigs(ctx, u.host.Current.Name)
	}
	return cause
}

func (u *update) finish(ctx context.Context) error {
	committed, err := u.settle(ctx)
	if errors.Is(err, apply.ErrUnverified) {
		return u.reapply(ctx, err)
	} else if !committed {
		return err
	}
	return u.conclude(ctx)
}

// reapply makes up for a change that the boot has lost, as a staged deployment
// is lost in a power cut. It does so once per order, or it could reboot for ever.
func (u *update) reapply(ctx context.Context, cause error) error {
	if u.report.object.Annotations[machinistv1.ReappliedAnnotation] == u.report.Order() {
		return cause
	}
	if way, err := u.prepare(ctx); err != nil || len(way.changes.Settings) == 0 {
		return errors.Join(cause, err)
	}
	u.report.note(machinistv1.ReappliedAnnotation, u.report.Order())
	return u.start(ctx)
}

// settle activates, confirms and commits the open trial.
func (u *update) settle(ctx context.Context) (committed bool, err error) {
	trial := u.host.Trial
	if trial.RebootOwed {
		// Someone may have uncordoned the node since it was drained.
		if !u.report.Drained() && u.report.Phase != machinistv1.PhaseRebooting {
			return false, u.report.requestDrain(ctx)
		}
		if err := u.report.enter(ctx, machinistv1.PhaseRebooting); err != nil {
			return false, err
		}
	}
	if rebooting, err := u.engine.Activate(ctx); err != nil {
		return false, failuref("activating %s: %w", trial.Target.Name, err)
	} else if rebooting {
		logf.FromContext(ctx).Info("Rebooting", "config", trial.Target.Name)
		u.recheck = rebootInterval
		return false, nil
	}

	u.report.note(machinistv1.OutcomeAnnotation, string(machinistv1.OutcomeApplied))
	if err := u.report.enter(ctx, machinistv1.PhaseConfirming); err != nil {
		return false, err
	}
	if readyBoot(u.report.object) != u.host.BootID {
		return false, nil
	}
	err = u.commit(ctx)
	return err == nil, err
}

func (u *update) commit(ctx context.Context) error {
	if err := u.engine.Commit(ctx); err != nil {
		return failuref("committing the update: %w", err)
	}
	return u.readHost(ctx)
}

func (u *update) conclude(ctx context.Context) error {
	if !u.report.Released() {
		return u.report.requestUncordon(ctx, u.host.Current.Name)
	}
	return u.report.done(ctx, u.host.Current.Name)
}
