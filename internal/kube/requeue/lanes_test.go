package requeue_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/machinist-dev/machinist/internal/kube/requeue"
)

var _ = It("frees the worker of a request whose lane is full, and queues it when there is room", func(ctx context.Context) {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
	DeferCleanup(queue.ShutDown)
	lanes := requeue.NewLanes(1)
	Expect(lanes.Start(ctx, queue)).To(Succeed())
	var ran []string
	run := func(lane, name string, meanwhile func()) {
		Expect(lanes.Run(lane, reconcile.Request{NamespacedName: types.NamespacedName{Name: name}}, func() (reconcile.Result, error) {
			ran = append(ran, name)
			meanwhile()
			return reconcile.Result{}, nil
		})).Error().NotTo(HaveOccurred())
	}

	run("big", "first", func() {
		run("big", "second", func() {})
		run("small", "other", func() {})
		Expect(queue.Len()).To(BeZero())
	})
	Expect(ran).To(Equal([]string{"first", "other"}))
	Expect(queue.Len()).To(Equal(1))
	next, _ := queue.Get()
	Expect(next.Name).To(Equal("second"))
})
