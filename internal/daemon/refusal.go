package daemon

import (
	"context"
	"errors"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/change"
)

// lateRefusal is one that showed only when packages had been installed. No plan
// finds it, so a daemon that forgot it would drain and install all over again.
type lateRefusal struct {
	order string
	cause error
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*change.RefusedError](err)
	return refused
}

// turnDown reports that the desired config cannot be started. The cause may be
// reported last, because a pass that is cut short before that finds it again.
func (u *pass) turnDown(ctx context.Context, cause error) error {
	if asked, err := u.giveBack(ctx); !asked {
		return err
	}
	if errors.Is(cause, errAwaitingConfigs) {
		return u.report.decline(ctx, u.host.Current.Name, machinistv1.PhaseAwaitingConfigs)
	}
	return cause
}

// abandoned reports whether the Node says that its order has met a lateRefusal.
func (r *report) abandoned() bool {
	return r.Failed() && r.Abandoned == r.OrderID()
}

// refusing reports whether that refusal is also what the Node's state and reason speak of.
func (r *report) refusing() bool { return r.abandoned() && r.State == mcfgv1.NodeUnreconcilable }

// abandon is turnDown for a lateRefusal, which is reported first, and in one write.
func (u *pass) abandon(ctx context.Context) error {
	if late := u.unreported; late.order == u.report.OrderID() {
		u.report.note("machinist.dev/abandoned", late.order)
		if err := u.report.fail(ctx, mcfgv1.NodeUnreconcilable, late.cause); err != nil {
			return err
		}
		u.unreported = lateRefusal{}
	}
	if asked, err := u.giveBack(ctx); !asked {
		return err
	}
	return u.report.write(ctx, u.report.inPhase(""))
}

// giveBack brings the node to rest, in case this order or an earlier one has got
// some way. It reports whether nothing is left but to wait for the uncordon.
func (u *pass) giveBack(ctx context.Context) (asked bool, err error) {
	if u.host.Trial != nil {
		if committed, err := u.settle(ctx); !committed {
			return false, err
		}
	}
	if over, err := u.serveReboot(ctx); !over || err != nil {
		return false, err
	}
	if u.report.Drain.IsDrain() {
		err = u.report.requestUncordon(ctx, u.host.Current.Name)
	}
	return err == nil, err
}
