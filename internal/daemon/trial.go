package daemon

import (
	"context"
	"errors"
	"fmt"
	"time"

	logf "sigs.k8s.io/controller-runtime/pkg/log"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/kube/message"
	"github.com/machinist-dev/machinist/internal/update"
	"github.com/machinist-dev/machinist/internal/update/guard"
)

// rebootInterval is how long a reboot may take to begin before it is asked for again.
const rebootInterval = 30 * time.Second

// revocable reports whether the open trial would be rolled back if it failed.
func (u *pass) revocable() bool {
	trial := u.host.Trial
	return trial != nil && trial.Settings != nil && !trial.LastGood
}

// finish takes the open trial to its end, and gives the node back.
func (u *pass) finish(ctx context.Context) error {
	committed, err := u.settle(ctx)
	if errors.Is(err, update.ErrUnverified) {
		return u.reapply(ctx, err)
	} else if !committed {
		return err
	}
	if goalOf(u.report.Node, u.host) != u.host.Current.Name {
		// The trial was an earlier order's, or has been rolled back since it was.
		return u.start(ctx)
	}
	return u.conclude(ctx)
}

// reapply makes up for a change that the boot has lost, as a staged deployment
// is lost in a power cut. It does so once per order, or it could reboot for ever.
func (u *pass) reapply(ctx context.Context, cause error) error {
	spent := errors.Is(cause, update.ErrTrialBootUsed)
	if !spent && u.report.Reapplied != u.report.OrderID() {
		if way, err := u.prepare(ctx); err != nil {
			return errors.Join(cause, err)
		} else if len(way.changes.Settings) > 0 {
			u.report.note("machinist.dev/reapplied", u.report.OrderID())
			return u.start(ctx)
		}
	}
	if !u.revocable() {
		return failuref("committing the update: %w", cause)
	}
	if err := u.rollBack(ctx, guard.Diagnose(ctx, u.machine, u.host, cause.Error(), spent)); err != nil {
		return err
	}
	return u.finish(ctx)
}

// settle activates, confirms and commits the open trial, or else its rollback.
func (u *pass) settle(ctx context.Context) (committed bool, err error) {
	var failed string
	if u.host.Trial.Stage != update.RollbackPending {
		var inForce bool
		if inForce, failed, err = u.activate(ctx); inForce {
			committed, failed, err = u.confirm(ctx)
		}
		if failed == "" {
			return committed, err
		}
	}
	if err := u.rollBack(ctx, guard.Diagnose(ctx, u.machine, u.host, failed, false)); err != nil {
		return false, err
	}
	return u.settle(ctx)
}

// activate puts the trial into force, or sets that going, or says why it has failed.
func (u *pass) activate(ctx context.Context) (inForce bool, failed string, err error) {
	trial := u.host.Trial
	if trial.Stage == update.Confirming {
		return true, "", nil
	}
	// The way back may need a drain that the way there did not, and someone may
	// have uncordoned the node since it was drained.
	if trial.Pending.NeedsDrain() && !u.report.Drained() && u.report.Phase != machinistv1.PhaseRebooting {
		return false, "", u.report.requestDrain(ctx)
	}
	if trial.Stage == update.Rebooting && u.report.HeldBy != "" {
		return false, "", nil
	} else if trial.Stage == update.Rebooting {
		if err := u.enterReboot(ctx); err != nil {
			return false, "", err
		}
	}
	rebooting, err := u.engine.Activate(ctx)
	switch {
	case rebooting:
		logf.FromContext(ctx).Info("Rebooting", "config", trial.Target.Name)
		u.recheck = rebootInterval
		return false, "", nil
	case err == nil:
		// Whatever the Node said before this moment proves nothing.
		return true, "", u.readHost(ctx)
	case u.revocable() && trial.Stage != update.Rebooting && ctx.Err() == nil:
		return false, err.Error(), nil
	default:
		return false, "", failuref("activating %s: %w", trial.Target.Name, err)
	}
}

// confirm commits the trial if the evidence allows, or says why it has failed.
func (u *pass) confirm(ctx context.Context) (committed bool, failed string, err error) {
	if u.host.Trial.Settings != nil {
		u.report.note("machinist.dev/outcome", string(machinistv1.OutcomeApplied))
	}
	if u.vigil.serial != u.host.Serial {
		if err := u.engine.Verify(ctx); err != nil {
			return false, "", failuref("%w", err)
		}
		// This write fails unless the Node, whose heartbeat is the first mark, is up to date.
		if err := u.report.enter(ctx, machinistv1.PhaseConfirming); err != nil {
			return false, "", err
		}
		u.vigil = vigil{serial: u.host.Serial, began: time.Now()}
	}
	verdict, err := u.weigh(ctx)
	u.waiting = verdict.Reason
	switch {
	case err != nil:
		return false, "", err
	case verdict.Failed:
		return false, verdict.Reason, nil
	case verdict.Reason == "":
		// This write fails if the order has changed, as by a revert, since the Node was read.
		if err = u.report.enter(ctx, machinistv1.PhaseConfirming); err == nil {
			err = u.commit(ctx)
		}
		return err == nil, "", err
	case u.revocable() && time.Since(u.vigil.began) > u.host.Trial.Settings.Timeout:
		// The guard would have been first, so it has been stopped, or the host has no systemd.
		return false, fmt.Sprintf("not confirmed within %v: %s", u.host.Trial.Settings.Timeout, verdict.Reason), nil
	default:
		return false, "", u.report.awaitProof(ctx, verdict.Reason)
	}
}

// mindSuperseded commits a trial that proves good while the drain for its successor
// drags on. Otherwise the guard would take it for a bad one. A trial that is being
// reverted is left open, so that the revert stays a return to the last good config.
func (u *pass) mindSuperseded(ctx context.Context, next route) error {
	if !u.revocable() || u.host.Trial.Stage != update.Confirming || next.target.Name == u.host.Current.Name {
		return nil
	}
	if u.vigil.serial != u.host.Serial {
		u.vigil = vigil{serial: u.host.Serial, began: time.Now()}
	}
	verdict, err := u.weigh(ctx)
	if u.waiting = verdict.Reason; err != nil || verdict.Reason != "" {
		return err
	}
	return u.commit(ctx)
}

func (u *pass) commit(ctx context.Context) error {
	if err := u.engine.Commit(ctx); err != nil {
		return failuref("committing the update: %w", err)
	}
	return u.readHost(ctx)
}

func (u *pass) rollBack(ctx context.Context, cause update.Failure) error {
	logf.FromContext(ctx).Info("Rolling back", "config", u.host.Trial.Target.Name, "reason", message.WithoutOutput(cause.Reason))
	err := u.engine.RollBack(ctx, cause)
	if err := errors.Join(err, u.readHost(ctx)); err != nil {
		return failuref("%w", err)
	}
	return nil
}
