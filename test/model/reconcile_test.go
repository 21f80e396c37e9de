package model_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing/synctest"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// reconcileRun is a reconcile in progress. It can stall before any call, for any time.
type reconcileRun struct {
	name string
	// began and resumes are steps.
	began, resumes int

	mu      sync.Mutex
	waiting []*request
	ended   atomic.Bool
}

// request is a call to the API server that has yet to be served.
type request struct {
	what   string
	do     func() error
	answer chan error
}

type runKey struct{}

func runOf(ctx context.Context) *reconcileRun { return ctx.Value(runKey{}).(*reconcileRun) }

// call has the world run do, when it sees fit.
func call(ctx context.Context, what string, do func() error) error {
	p, r := runOf(ctx), &request{what: what, do: do, answer: make(chan error)}
	p.mu.Lock()
	p.waiting = append(p.waiting, r)
	p.mu.Unlock()
	return <-r.answer
}

// reconcile starts a reconcile, unless the controller is still at that object.
func (w *world) reconcile(c controller, object string) {
	p := &reconcileRun{name: c.name + " of " + object, began: w.step}
	if slices.ContainsFunc(w.stalled, func(other *reconcileRun) bool { return other.name == p.name }) {
		return
	}
	ctx := logr.NewContext(context.WithValue(context.Background(), runKey{}, p), logr.Discard())
	go func() {
		defer p.ended.Store(true)
		// Another reconcile follows anyway.
		_, _ = c.Reconcile(ctx, reconcile.Request{NamespacedName: client.ObjectKey{Name: object}})
	}()
	w.advance(p)
}

// advance serves a reconcile's calls until it ends or stalls.
func (w *world) advance(p *reconcileRun) {
	for synctest.Wait(); len(p.waiting) > 0; synctest.Wait() {
		// Calls that are made side by side arrive in no fixed order.
		slices.SortFunc(p.waiting, func(a, b *request) int { return strings.Compare(a.what, b.what) })
		i := w.random.IntN(len(p.waiting))
		r := p.waiting[i]
		// Most races are between a decision and its write.
		if odds := w.odds.stall; w.fault(odds/4) || (strings.HasPrefix(r.what, "write") && w.fault(odds)) {
			p.resumes = w.step + 1 + w.random.IntN(1<<w.random.IntN(9))
			w.stalled = append(w.stalled, p)
			return
		}
		p.waiting = slices.Delete(p.waiting, i, i+1)
		r.answer <- w.serve(r)
	}
	if !p.ended.Load() {
		// It waits for another reconcile, whose read it is to share.
		p.resumes, w.stalled = w.step+1, append(w.stalled, p)
	}
}

// serve may lose the request, or its answer.
func (w *world) serve(r *request) error {
	lost := apierrors.NewTimeoutError("lost", 0)
	if w.fault(w.odds.loss) {
		return lost
	}
	err := r.do()
	if apierrors.IsConflict(err) {
		w.seen[sawConflict]++
	}
	w.check()
	if w.fault(w.odds.loss) {
		return lost
	}
	return err
}

func (w *world) resume() {
	stalled := w.stalled
	w.stalled = nil
	for _, p := range stalled {
		if w.faultsOver || p.resumes <= w.step {
			w.advance(p)
		} else {
			w.stalled = append(w.stalled, p)
		}
	}
}
