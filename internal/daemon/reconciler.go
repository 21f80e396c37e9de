package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/internal/update"
	"github.com/machinist-dev/machinist/internal/update/guard"
)

const (
	// refusalInterval is how often the daemon looks whether a host that could not
	// take its config has been mended. No event would say so.
	refusalInterval = time.Minute
	// A trial that has gone on for eagerTime is looked at slowPolls times less often.
	eagerTime = time.Minute
	slowPolls = 5

	unreachable = "the API server could not be reached"
)

type reconciler struct {
	reader    client.Reader
	writer    client.Writer
	machine   *host.Host
	anyState  *update.Engine
	installer *guard.Installer
	sentry    *sentry
	poll      time.Duration
	recovered bool
	vigil     vigil
	// unreported is kept until the Node has it, as the first write may meet a conflict.
	unreported lateRefusal
	reported   reportedRollback
}

func (r *reconciler) recover(ctx context.Context) error {
	if r.recovered {
		return nil
	}
	if err := r.anyState.Recover(ctx); err != nil {
		return err
	}
	r.recovered = true
	// The next change tries again, and is refused if that fails too.
	if err := r.installer.Upgrade(ctx); err != nil {
		logf.FromContext(ctx).Error(err, "Cannot upgrade the guard")
	}
	return nil
}

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	if req == patrol() {
		return r.sentry.patrol(ctx)
	}
	u := &pass{reconciler: r}
	result, err := u.run(ctx, req.NamespacedName)
	if ctx.Err() != nil || !r.onTrial() {
		if err == nil && u.reportFailed {
			result.RequeueAfter = min(cmp.Or(result.RequeueAfter, reportRetry), reportRetry)
		}
		return result, err
	}

	// The evidence of a trial brings no event, and its deadline allows no backoff.
	poll := ctrl.Result{RequeueAfter: r.poll}
	if !r.vigil.began.IsZero() && time.Since(r.vigil.began) > eagerTime && r.vigil.serial == u.host.Serial {
		poll.RequeueAfter *= slowPolls
	}
	_, hostFailed := errors.AsType[*failure](err)
	switch {
	case apierrors.IsConflict(err):
		return result, err
	case hostFailed:
		r.tell(ctx, guard.Heartbeat{Waiting: err.Error()})
		return result, err
	case err != nil:
		logf.FromContext(ctx).Error(err, "Cannot follow the trial")
		r.tell(ctx, guard.Heartbeat{Waiting: fmt.Sprintf("%s: %v", unreachable, err)})
		return poll, nil
	case u.report == nil:
		r.tell(ctx, guard.Heartbeat{Waiting: "the Node is deleted or excluded"})
		return poll, nil
	}
	r.tell(ctx, guard.Heartbeat{
		Waiting:  cmp.Or(u.waiting, fmt.Sprintf("the node is in phase %q", u.report.Phase)),
		CanDrain: readyBoot(u.report.object) == u.host.BootID,
	})
	if u.recheck > 0 {
		return result, nil
	}
	return poll, nil
}

func (r *reconciler) onTrial() bool {
	status, _, err := r.anyState.Peek()
	return err == nil && status.Trial != nil
}

func (r *reconciler) tell(ctx context.Context, note guard.Heartbeat) {
	if err := guard.SendHeartbeat(r.machine, note); err != nil {
		logf.FromContext(ctx).Error(err, "Cannot leave a note for the guard")
	}
}

// run makes one pass, and reports its failure on the Node.
func (u *pass) run(ctx context.Context, key client.ObjectKey) (ctrl.Result, error) {
	// The watch only wakes the daemon. Passes are rare and act as root, so each
	// starts from the Node as it is.
	node := &corev1.Node{}
	if err := u.reader.Get(ctx, key, node); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if protocol.Of(node).Excluded {
		return ctrl.Result{}, nil
	}
	u.report = &report{writer: u.writer, object: node, Node: protocol.Of(node)}
	err := u.advance(ctx)

	var refused *change.RefusedError
	var failed *failure
	switch {
	case err == nil:
		return ctrl.Result{RequeueAfter: u.recheck}, nil
	case errors.Is(err, update.ErrConflict):
		return ctrl.Result{RequeueAfter: u.poll}, nil // The guard has acted.
	case errors.Is(err, update.ErrPlanOutdated):
		return ctrl.Result{}, err // The next pass plans again, and drains if it must.
	case ctx.Err() != nil:
		return ctrl.Result{}, err // Being stopped, by a reboot for one, is no fault of the node's.
	case errors.As(err, &refused):
		if err := u.report.fail(ctx, mcfgv1.NodeUnreconcilable, err); err != nil || refused.Permanent {
			return ctrl.Result{}, err
		}
		return ctrl.Result{RequeueAfter: refusalInterval}, nil
	case errors.As(err, &failed):
		return ctrl.Result{}, errors.Join(u.report.fail(ctx, mcfgv1.NodeDegraded, err), err)
	default:
		return ctrl.Result{}, err
	}
}

// failure is an error that degrades the node. Trouble with the API server does
// not: it says nothing about the node, and is only retried.
type failure struct{ error }

func (f *failure) Unwrap() error { return f.error }

func failuref(format string, args ...any) error {
	return &failure{fmt.Errorf(format, args...)}
}
