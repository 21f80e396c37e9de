package daemon

import (
	"context"

	logf "sigs.k8s.io/controller-runtime/pkg/log"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/host/systemd"
)

// begunReboot is a requested reboot that the daemon has set going.
type begunReboot struct{ request, bootID string }

func (r *report) begunReboot() begunReboot {
	return begunReboot{request: r.RebootStarted.Request, bootID: r.RebootStarted.BootID}
}

// rebootWanted reports whether a reboot is asked for, and the host has not had it.
func (u *pass) rebootWanted() bool {
	begun := u.report.begunReboot()
	return u.report.RebootDue() && (begun.request != u.report.Reboot || begun.bootID == u.host.BootID)
}

// goingDown reports whether a requested reboot has been set going in this boot. It
// cannot be called off: the node might leave just as its slot was freed.
func (u *pass) goingDown() bool {
	begun := u.report.begunReboot()
	return begun.request != "" && begun.bootID == u.host.BootID
}

// enterReboot reports a reboot, which also serves any request for one.
func (u *pass) enterReboot(ctx context.Context) error {
	if u.rebootWanted() {
		u.report.note("machinist.dev/rebooting", u.host.BootID+"/"+u.report.Reboot)
	}
	return u.report.enter(ctx, machinistv1.PhaseRebooting)
}

// serveReboot carries out a requested reboot that no change has brought along, and
// reports whether the node is past any that was requested.
func (u *pass) serveReboot(ctx context.Context) (over bool, err error) {
	begun := u.report.begunReboot()
	switch {
	case u.goingDown():
		return false, u.reboot(ctx)
	case u.rebootWanted():
		if err := systemd.CanReboot(u.machine); err != nil {
			return false, failuref("this host cannot be rebooted: %w", err)
		}
		if !u.report.Drained() {
			return false, u.report.requestDrain(ctx)
		}
		return false, u.reboot(ctx)
	case begun.request == "":
		return true, nil
	case readyBoot(u.report.object) != u.host.BootID:
		return false, nil
	default:
		u.report.note("machinist.dev/rebooting", "")
		u.report.note("machinist.dev/rebooted", begun.request)
		return true, u.report.write(ctx, nil)
	}
}

func (u *pass) reboot(ctx context.Context) error {
	// This write fails if the request, the cordon or a hold has changed since the Node was read.
	if err := u.enterReboot(ctx); err != nil {
		return err
	}
	logf.FromContext(ctx).Info("Rebooting on request")
	if err := systemd.Reboot(ctx, u.machine); err != nil {
		return failuref("%w", err)
	}
	u.recheck = rebootInterval
	return nil
}
