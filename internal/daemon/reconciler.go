package daemon

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/apply"
	"github.com/machinist-dev/machinist/internal/nodestate"
	"github.com/machinist-dev/machinist/internal/plan"
)

// refusalInterval is how often the daemon looks whether a host that could not
// take its config has been mended. No event would say so.
const refusalInterval = time.Minute

type reconciler struct {
	reader    client.Reader
	writer    client.Writer
	engine    *apply.Engine
	sentry    *sentry
	recovered bool
}

func (r *reconciler) recover(ctx context.Context) error {
	if r.recovered {
		return nil
	}
	err := r.engine.Recover(ctx)
	r.recovered = err == nil
	return err
}

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	if req == patrol() {
		return r.sentry.patrol(ctx)
	}
	// The watch only wakes the daemon. Passes are rare and act as root, so each
	// starts from the Node as it is.
	node := &corev1.Node{}
	if err := r.reader.Get(ctx, req.NamespacedName, node); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if nodestate.Of(node).Excluded {
		return ctrl.Result{}, nil
	}
	u := &update{reconciler: r, report: &report{writer: r.writer, object: node, Node: nodestate.Of(node)}}
	err := u.advance(ctx)

	var refused *plan.RefusedError
	var failed *failure
	switch {
	case err == nil:
		return ctrl.Result{RequeueAfter: u.recheck}, nil
	case errors.Is(err, apply.ErrPlanOutdated):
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
