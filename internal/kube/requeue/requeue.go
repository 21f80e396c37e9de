// Package requeue is the retry policy that all reconcilers share.
//
// A reconciler returns an error for what a retry can fix. It reports anything
// else in status and returns nil: a watch wakes it when the input changes.
package requeue

import (
	"context"
	"sync"
	"time"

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
// which is how preconditions are meant to work, and a pass cut off by shutdown.
// The lost write is retried with the API backoff. A server that still says
// Retry-After when the client has used up its own retries is obeyed, also if
// an event queues the request sooner.
func Quietly[R comparable](r reconcile.TypedReconciler[R]) reconcile.TypedReconciler[R] {
	return &quiet[R]{next: r, conflicts: limiter[R](API()), notBefore: map[R]time.Time{}}
}

type quiet[R comparable] struct {
	next      reconcile.TypedReconciler[R]
	conflicts workqueue.TypedRateLimiter[R]

	mu        sync.Mutex
	notBefore map[R]time.Time
}

func (q *quiet[R]) Reconcile(ctx context.Context, req R) (reconcile.Result, error) {
	if wait := q.remaining(req); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	result, err := q.next.Reconcile(ctx, req)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		logf.FromContext(ctx).V(1).Info("Retrying after a conflict", "cause", err.Error())
		return reconcile.Result{RequeueAfter: q.conflicts.When(req)}, nil
	}
	q.conflicts.Forget(req)
	if seconds, asked := apierrors.SuggestsClientDelay(err); asked && seconds > 0 {
		logf.FromContext(ctx).Error(err, "Retrying when the API server has said to", "seconds", seconds)
		return q.postpone(req, time.Duration(seconds)*time.Second), nil
	}
	if ctx.Err() != nil {
		return reconcile.Result{}, nil //nolint:nilerr // The next leader makes the pass again.
	}
	return result, err
}

func (q *quiet[R]) postpone(req R, wait time.Duration) reconcile.Result {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.notBefore[req] = time.Now().Add(wait)
	return reconcile.Result{RequeueAfter: wait}
}

// remaining returns how much longer a request is postponed.
func (q *quiet[R]) remaining(req R) time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	wait := max(time.Until(q.notBefore[req]), 0)
	if wait == 0 {
		delete(q.notBefore, req)
	}
	return wait
}
