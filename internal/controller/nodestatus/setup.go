package nodestatus

import (
	"context"
	"maps"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/nodestate"
	"github.com/machinist-dev/machinist/internal/requeue"
)

const (
	// workers leaves some for single nodes while one makes a pass over all.
	workers = 4
	// coalesce is how long a request waits for further changes. A phase that is
	// over sooner costs no write.
	coalesce = time.Second
)

// Setup adds the controller to a manager.
func Setup(mgr ctrl.Manager) error {
	return newBuilder(mgr).Complete(newReconciler(mgr))
}

func newReconciler(mgr ctrl.Manager) reconcile.TypedReconciler[request] {
	return requeue.Quietly(&reconciler{client: mgr.GetClient(), recorder: mgr.GetEventRecorder("machinist-nodestatus")})
}

func newBuilder(mgr ctrl.Manager) *builder.TypedBuilder[request] {
	itsNode := enqueue(func(object client.Object) request { return forNode(object.GetName()) })
	everyNode := enqueue(func(client.Object) request { return forAllNodes() })
	log := mgr.GetLogger().WithValues("controller", "nodestatus")
	return builder.TypedControllerManagedBy[request](mgr).
		Named("nodestatus").
		Watches(&corev1.Node{}, itsNode, builder.WithPredicates(predicate.Funcs{UpdateFunc: nodeChanged})).
		Watches(&mcfgv1.MachineConfigNode{}, itsNode).
		Watches(&mcfgv1.MachineConfigPool{}, everyNode, builder.WithPredicates(predicate.Funcs{UpdateFunc: poolChanged})).
		Watches(&mcfgv1.MachineConfig{}, everyNode, builder.WithPredicates(versionChanged())).
		WithOptions(requeue.TypedOptions[request](requeue.API(), workers)).
		WithLogConstructor(func(req *request) logr.Logger {
			if req == nil {
				return log
			}
			return log.WithValues("scope", string(req.scope), "node", req.node)
		})
}

type queue = workqueue.TypedRateLimitingInterface[request]

// enqueue delays each request. The earliest time wins, so a stream of changes cannot put it off.
func enqueue(requestFor func(client.Object) request) handler.TypedEventHandler[client.Object, request] {
	return handler.TypedFuncs[client.Object, request]{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) { q.AddAfter(requestFor(e.Object), coalesce) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) { q.AddAfter(requestFor(e.ObjectNew), coalesce) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) { q.AddAfter(requestFor(e.Object), coalesce) },
	}
}

// nodeChanged drops heartbeats and other people's annotations.
func nodeChanged(e event.UpdateEvent) bool {
	before, _ := e.ObjectOld.(*corev1.Node)
	after, _ := e.ObjectNew.(*corev1.Node)
	return nodestate.Of(before) != nodestate.Of(after) || !maps.Equal(before.Labels, after.Labels)
}

// poolChanged drops the progress of a rollout, which the nodes' own events bring.
func poolChanged(e event.UpdateEvent) bool {
	type course struct {
		uid        types.UID
		generation int64
		haltedOn   string
	}
	courseOf := func(object client.Object) course {
		pool, _ := object.(*mcfgv1.MachineConfigPool)
		c := course{uid: pool.UID, generation: pool.Generation}
		if halt := pool.Status.Proof.HaltOf(pool.Spec.Configuration.Name); halt != nil {
			c.haltedOn = halt.Node
		}
		return c
	}
	return courseOf(e.ObjectOld) != courseOf(e.ObjectNew)
}

func versionChanged() predicate.Funcs {
	changed := predicate.NewPredicateFuncs(func(config client.Object) bool { return versionOf(config) != "" })
	changed.UpdateFunc = func(e event.UpdateEvent) bool { return versionOf(e.ObjectOld) != versionOf(e.ObjectNew) }
	return changed
}

func versionOf(config client.Object) string {
	return config.GetAnnotations()[mcfgv1.ReleaseImageVersionAnnotation]
}
