package requeue_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/machinist-dev/machinist/internal/kube/requeue"
)

var _ = It("caps the backoff after errors", func() {
	limiter := requeue.API().Options(1).RateLimiter
	var waits []time.Duration
	for range 100 {
		waits = append(waits, limiter.When(reconcile.Request{}))
	}
	Expect(waits[:3]).To(Equal([]time.Duration{10 * time.Millisecond, 20 * time.Millisecond, 40 * time.Millisecond}))
	Expect(waits[99]).To(Equal(10 * time.Second))
})

var _ = Describe("Quietly", func() {
	var (
		outcome error
		quiet   reconcile.Reconciler
	)
	conflict := fmt.Errorf("storing: %w", apierrors.NewConflict(schema.GroupResource{}, "x", errors.New("stale")))

	BeforeEach(func() {
		quiet = requeue.Quietly(reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
			return reconcile.Result{}, outcome
		}))
	})

	It("retries conflicts with a capped backoff that a success resets", func(ctx context.Context) {
		outcome = conflict
		for range 100 {
			Expect(quiet.Reconcile(ctx, reconcile.Request{})).To(HaveField("RequeueAfter", BeNumerically(">", 0)))
		}
		Expect(quiet.Reconcile(ctx, reconcile.Request{})).To(HaveField("RequeueAfter", 10*time.Second))
		outcome = nil
		Expect(quiet.Reconcile(ctx, reconcile.Request{})).To(BeZero())
		outcome = conflict
		Expect(quiet.Reconcile(ctx, reconcile.Request{})).To(HaveField("RequeueAfter", 10*time.Millisecond))
	})

	It("does not reconcile a throttled request before its time, whatever queues it", func(ctx context.Context) {
		outcome = apierrors.NewTooManyRequests("busy", 3600)
		Expect(quiet.Reconcile(ctx, reconcile.Request{})).To(HaveField("RequeueAfter", time.Hour))

		outcome = errors.New("it was reconciled")
		Expect(quiet.Reconcile(ctx, reconcile.Request{})).To(HaveField("RequeueAfter", BeNumerically("~", time.Hour, 30*time.Minute)))
		Expect(quiet.Reconcile(ctx, reconcile.Request{NamespacedName: types.NamespacedName{Name: "other"}})).Error().To(MatchError(outcome))
	})

	It("reconciles it once that time has come", func(ctx context.Context) {
		outcome = apierrors.NewTooManyRequests("busy", 1)
		Expect(quiet.Reconcile(ctx, reconcile.Request{})).To(HaveField("RequeueAfter", time.Second))
		outcome = nil
		Eventually(quiet.Reconcile, time.Minute).WithArguments(ctx, reconcile.Request{}).Should(BeZero())
	})

	It("passes other errors on, except during shutdown", func(ctx context.Context) {
		outcome = errors.New("broken")
		Expect(quiet.Reconcile(ctx, reconcile.Request{})).Error().To(MatchError(outcome))
		ended, cancel := context.WithCancel(ctx)
		cancel()
		Expect(quiet.Reconcile(ended, reconcile.Request{})).To(BeZero())
	})
})
