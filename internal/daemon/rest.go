package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/change"
)

// rest is the pass of a node that has no order to follow. It keeps the Node true
// to the disk, and starts nothing that would need a slot.
func (u *pass) rest(ctx context.Context) error {
	n := u.report.Node
	// A node that has declined its order has nothing to repair towards.
	if !n.Announced() || n.Current != u.host.Current.Name || (n.Declined() && n.Desired != n.Current) {
		return u.report.announce(ctx, u.host.Current.Name)
	}
	found, err := u.sentry.inspect(ctx)
	if err != nil {
		return err
	}
	// The sentry wakes nobody for what it has seen by now.
	u.noteRebootRequired(u.sentry.flagged)
	if len(found.Drifts) == 0 && !found.Forced {
		return u.report.rest(ctx, driftVerdict{}, "")
	}
	if found.Forced && u.report.refusing() {
		// The file outlasts a refusal, and no limit counts the drains that it asks for.
		return u.report.write(ctx, u.report.inPhase(""))
	}

	policy, err := u.rolloutPolicy(ctx, u.host.Current)
	if err != nil {
		return err
	}
	verdict := driftPolicy(policy.Drift).Judge(found.Drifts)
	if (verdict.Action != machinistv1.DriftRepair && !found.Forced) || n.HeldBy != "" {
		return u.report.rest(ctx, verdict, "")
	}
	return u.repair(ctx, verdict, found.Forced)
}

// repair asks for a slot, also where no drain is needed: one program can edit a file
// on every node at once, and its repair may restart the runtime.
func (u *pass) repair(ctx context.Context, verdict driftVerdict, forced bool) error {
	way, err := u.routeTo(ctx, u.host.Current)
	if err != nil {
		return err
	}
	engine := way.engine
	changes, err := engine.Plan(ctx, u.host.Current)
	if refused, ok := errors.AsType[*change.RefusedError](err); ok {
		u.recheck = refusalInterval
		return u.report.rest(ctx, unrepaired(verdict, refused.Error()), "")
	} else if err == nil {
		err = engine.Download(ctx, u.host.Current)
	}
	if err != nil {
		return failuref("preparing a repair: %w", err)
	}
	if forced || u.report.Declined() {
		return u.report.awaitRepair(ctx, verdict, forced || changes.NeedsDrain())
	}

	limit := repairLimitFor(changes.NeedsDrain())
	history, notBefore := limit.Take(u.report.flat()[limit.Annotation], time.Now())
	if !notBefore.IsZero() {
		u.recheck = time.Until(notBefore)
		why := "it keeps coming back; the next try is at " + notBefore.UTC().Format(time.RFC3339)
		return u.report.rest(ctx, unrepaired(verdict, why), "")
	}
	u.report.note(limit.Annotation, history)
	return u.report.awaitRepair(ctx, verdict, changes.NeedsDrain())
}

func unrepaired(v driftVerdict, why string) driftVerdict {
	return driftVerdict{
		Action: machinistv1.DriftReport,
		Reason: fmt.Sprintf("%s; not repaired: %s", cmp.Or(v.Reason, "the host has "+change.ForceFile), why),
	}
}
