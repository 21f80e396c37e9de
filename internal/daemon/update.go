package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	logf "sigs.k8s.io/controller-runtime/pkg/log"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/host/systemd"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/internal/update"
)

// pass is one pass of the daemon. It holds no progress of its own: that is in
// the host's record and on the Node, so a pass can start anywhere. It goes as
// far as it can, and returns where it would have to wait:
//
//	plan -> [drain] -> apply -> activate -> confirm -> commit -> [uncordon] -> Done
//
// A rollback is a trial of the last good config, and goes the same way from activate.
type pass struct {
	*reconciler
	report *report
	host   update.Status
	// engine acts only while the host is as it was read, which the guard may end.
	engine *update.Engine
	// waiting says which proof the trial lacks.
	waiting string
	// recheck asks for another pass, where no event would bring one.
	recheck time.Duration
	// reportFailed says that this pass could not store the RollbackReport.
	reportFailed bool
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

func firstStep(n protocol.Node, host update.Status) step {
	goal := goalOf(n, host)
	switch {
	case !n.Announced():
		return resting
	case host.Trial != nil && (host.Trial.Target.Name == goal || host.Trial.Stage == update.RollbackPending || (host.Trial.LastGood && barred(n, host))):
		return settle
	case host.Trial != nil && host.Trial.Stage == update.Rebooting && n.Phase == machinistv1.PhaseRebooting:
		// The host may be going down already. Turning back now could report
		// Done, and free the slot, just as the node leaves.
		return settle
	case host.Trial != nil:
		return start
	case barred(n, host):
		return conclude
	case !n.MidUpdate() && (!n.Failed() || n.Answered()):
		// Neither drift nor a fault that met an idle node is a licence to start.
		return resting
	case host.Current.Is(goal) && staysPut(n):
		return conclude
	default:
		return start
	}
}

// staysPut reports whether a node that has its config must not plan again, as
// that could start a repair which no slot was given for.
func staysPut(n protocol.Node) bool {
	// If something at boot edits a managed file, this would loop through reboots.
	ending := n.Answered() &&
		slices.Contains([]machinistv1.Phase{machinistv1.PhaseRebooting, machinistv1.PhaseConfirming, machinistv1.PhaseUncordoning}, n.Phase)
	calledBack := n.Drain.IsDrain() && n.Drain != protocol.Drain(n.Desired)
	return ending || calledBack || (n.RebootDue() && n.Current == n.Desired)
}

// goalOf returns the config to reach. Without a desired one that may be tried, that
// is the last good one.
func goalOf(n protocol.Node, host update.Status) string {
	if barred(n, host) {
		return host.Current.Name
	}
	// `machinist apply` leaves its trial to the daemon, and no order may ever have come.
	if t := host.Trial; n.Desired == "" && t != nil && (t.Settings == nil || t.Settings.Attempt == "") {
		return t.Target.Name
	}
	return cmp.Or(n.Desired, host.Current.Name)
}

// barred reports whether the host has rolled the desired config back. It takes both
// a retry and a new order to lift that. An order's number does not show that it is
// new: after etcd is restored, the manager gives out the same numbers again.
func barred(n protocol.Node, host update.Status) bool {
	last := host.Rollback
	if last == nil || last.Config != n.Desired {
		return false
	}
	return n.Retry != last.ID || (n.Phase == machinistv1.PhaseRolledBack && n.Answered())
}

func (u *pass) advance(ctx context.Context) error {
	if err := u.recover(ctx); err != nil {
		return failuref("recovering from an interrupted update: %w", err)
	}
	if err := u.readHost(ctx); err != nil {
		return err
	}
	step := firstStep(u.report.Node, u.host)
	switch {
	case u.host.Trial == nil && u.goingDown():
		return u.reboot(ctx)
	case u.report.HeldBy != "" && (step == start || u.rebootWanted() || (u.host.Trial != nil && u.host.Trial.Stage == update.Rebooting)):
		return nil // The node is somebody else's, who may be flashing its firmware.
	}
	switch step {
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

func (u *pass) readHost(ctx context.Context) (err error) {
	if u.host, err = u.anyState.Status(ctx); err != nil {
		return failuref("reading the host's state: %w", err)
	}
	u.engine = u.anyState.Expecting(u.host)
	required, err := systemd.RebootRequired(u.machine)
	if err != nil {
		return failuref("looking whether the host needs a reboot: %w", err)
	}
	u.report.standing = annotations{"machinist.dev/trial": ""}
	if t := u.host.Trial; t != nil && t.Settings != nil && (t.Stage != update.Confirming || !t.LastGood) {
		u.report.standing["machinist.dev/trial"] = cmp.Or(t.Target.Name, "none")
	}
	u.noteRebootRequired(required)
	u.report.noteDisplaced(u.host.Displaced)
	u.reportRollback(ctx)
	return u.report.mirror(u.host.Rollback, barred(u.report.Node, u.host))
}

func (u *pass) noteRebootRequired(required bool) {
	u.report.standing["machinist.dev/reboot-required"] = ""
	if required {
		u.report.standing["machinist.dev/reboot-required"] = u.host.BootID
	}
}

func (u *pass) start(ctx context.Context) error {
	if u.report.abandoned() || u.unreported.order == u.report.OrderID() {
		return u.abandon(ctx)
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
	undrained := way.changes.NeedsDrain() && !u.report.Drained()
	if undrained && u.report.Drain == protocol.Drain(u.report.Desired) && u.report.Phase == machinistv1.PhaseDraining {
		return errors.Join(u.report.requestDrain(ctx), u.mindSuperseded(ctx, way))
	}
	if err := u.unlessGoingBack(ctx, way, u.installer.Install(ctx)); err != nil {
		return u.turnDown(ctx, failuref("%w", err))
	}
	if undrained {
		return u.report.requestDrain(ctx)
	}
	return u.change(ctx, way)
}

// change opens a trial on a node that is ready for it.
func (u *pass) change(ctx context.Context, way route) error {
	if u.report.HeldBy != "" {
		return nil
	}
	engine, err := u.guarded(ctx, way)
	if err != nil {
		return err
	}
	// This write fails if the order or the cordon has changed since the Node was read.
	if err := u.report.enter(ctx, machinistv1.PhaseApplying); err != nil {
		return err
	}
	logf.FromContext(ctx).Info("Applying a config", "config", way.target.Name, "actions", fmt.Sprint(way.changes.Actions))
	if err := engine.Apply(ctx, way.target, way.changes); isRefusal(err) {
		u.unreported = lateRefusal{order: u.report.OrderID(), cause: fmt.Errorf("%s: %w", way.target.Name, err)}
		return u.abandon(ctx)
	} else if err != nil {
		return failuref("applying %s: %w", way.target.Name, err)
	}
	if err := u.readHost(ctx); err != nil {
		return err
	}
	return u.finish(ctx)
}

// adopt records a config that the host already matches.
func (u *pass) adopt(ctx context.Context, way route) error {
	// Once the record is begun, no later pass can tell that nothing had to change,
	// and the node would pass for a canary.
	if err := u.report.write(ctx, annotations{"machinist.dev/outcome": string(machinistv1.OutcomeMatched)}); err != nil {
		return err
	}
	if err := way.engine.Apply(ctx, way.target, way.changes); err != nil {
		return failuref("recording %s: %w", way.target.Name, err)
	}
	if err := u.readHost(ctx); err != nil {
		return err
	}
	if err := u.commit(ctx); err != nil {
		return err
	}
	return u.conclude(ctx)
}

func (u *pass) conclude(ctx context.Context) error {
	if over, err := u.serveReboot(ctx); !over || err != nil {
		return err
	}
	if !u.report.Released() {
		return u.report.requestUncordon(ctx, u.host.Current.Name)
	}
	if barred(u.report.Node, u.host) {
		return u.report.decline(ctx, u.host.Current.Name, machinistv1.PhaseRolledBack)
	}
	return u.report.done(ctx, u.host.Current.Name)
}
