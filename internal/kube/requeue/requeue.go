// Package requeue decides when a reconciler runs again: it batches events, and backs off after errors.
//
// A reconciler returns an error for what a retry can fix. It reports anything
// else in status and returns nil: a watch wakes it when the input changes.
package requeue

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Backoff doubles the wait after each failure of a request, from Base to Cap.
type Backoff struct {
	Base, Cap time.Duration
}

// API is the backoff for failed API calls. The default cap of controller-runtime,
// 1,000 s, would leave a rollout asleep long after an outage has ended.
func API() Backoff {
	return Backoff{Base: 10 * time.Millisecond, Cap: 10 * time.Second}
}

// Options returns controller options that retry with this backoff.
func (b Backoff) Options(workers int) controller.Options {
	return TypedOptions[reconcile.Request](b, workers)
}

// TypedOptions is Backoff.Options for a controller with its own type of request.
func TypedOptions[R comparable](b Backoff, workers int) controller.TypedOptions[R] {
	return controller.TypedOptions[R]{
		RateLimiter:             limiter[R](b),
		MaxConcurrentReconciles: workers,
		// Names need be unique within a manager only, and a process may run several.
		SkipNameValidation: new(true),
	}
}

func limiter[R comparable](b Backoff) workqueue.TypedRateLimiter[R] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[R](b.Base, b.Cap)
}

// Quietly keeps two routine errors out of the log: a write that lost a race,
// which is how preconditions are meant to work, and a reconcile cut off by shutdown.
// The lost write is retried with the API backoff. A server that still says
// Retry-After when the client has used up its own retries is obeyed, also if
// an event queues the request sooner.
func Quietly[R comparable](r reconcile.TypedReconciler[R]) reconcile.TypedReconciler[R] {
	conflicts := limiter[R](API())
	var notBefore sync.Map // The time.Time of each throttled request.
	return reconcile.TypedFunc[R](func(ctx context.Context, req R) (reconcile.Result, error) {
		if at, throttled := notBefore.Load(req); throttled {
			if wait := time.Until(at.(time.Time)); wait > 0 {
				return reconcile.Result{RequeueAfter: wait}, nil
			}
			notBefore.Delete(req)
		}
		result, err := r.Reconcile(ctx, req)
		if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
			logf.FromContext(ctx).V(1).Info("Retrying after a conflict", "cause", err.Error())
			return reconcile.Result{RequeueAfter: conflicts.When(req)}, nil
		}
		conflicts.Forget(req)
		if seconds, asked := apierrors.SuggestsClientDelay(err); asked && seconds > 0 {
			logf.FromContext(ctx).Error(err, "Retrying after the delay that the API server asks for", "seconds", seconds)
			wait := time.Duration(seconds) * time.Second
			notBefore.Store(req, time.Now().Add(wait))
			return reconcile.Result{RequeueAfter: wait}, nil
		}
		if ctx.Err() != nil {
			return reconcile.Result{}, nil //nolint:nilerr // The next leader reconciles again.
		}
		return result, err
	})
}

// Throttled reports whether an error says that the API server wants us to come back later.
func Throttled(err error) bool {
	_, asked := apierrors.SuggestsClientDelay(err)
	return asked
}

// Each makes a request for each item, that many at once. A failure does not stop the
// others, unless the request was throttled: then no more start, and that error is returned.
func Each[T any](items []T, atOnce int, request func(i int, item T) error) error {
	var throttled atomic.Pointer[error]
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, item := range items {
		group.Go(func() error {
			if throttled.Load() != nil {
				return nil
			}
			err := request(i, item)
			if Throttled(err) {
				throttled.Store(&err)
			}
			return err
		})
	}
	err := group.Wait()
	if last := throttled.Load(); last != nil {
		return *last
	}
	return err
}
