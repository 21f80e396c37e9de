package nodestatus

import (
	"context"
	"maps"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/kube/requeue"
	"github.com/machinist-dev/machinist/internal/kube/timing"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/internal/rollout/status"
)

// workers leaves one for single nodes while the other makes a pass over all. More would
// take a busy API server's time from the nodes under way.
const workers = 2

// Setup adds the controller to a manager.
func Setup(mgr ctrl.Manager, timings timing.Timings) error {
	b, r := build(mgr, timings)
	return b.Complete(r)
}

func build(mgr ctrl.Manager, timings timing.Timings) (*builder.TypedBuilder[request], reconcile.TypedReconciler[request]) {
	r := &reconciler{
		client: mgr.GetClient(), live: mgr.GetAPIReader(), recorder: mgr.GetEventRecorder("machinist-nodestatus"),
		holds: holds{coalesce: timings.StatusBatch, byNode: map[string]hold{}},
	}
	itsNode := enqueue(timings.StatusBatch, func(object client.Object) request { return forNode(object.GetName()) })
	everyNode := enqueue(timings.StatusBatch, func(client.Object) request { return forAllNodes() })
	log := mgr.GetLogger().WithValues("controller", "nodestatus")
	return builder.TypedControllerManagedBy[request](mgr).
		Named("nodestatus").
		Watches(&corev1.Node{}, itsNode, builder.WithPredicates(predicate.Funcs{UpdateFunc: r.nodeChanged})).
		Watches(&mcfgv1.MachineConfigNode{}, itsNode).
		Watches(&mcfgv1.MachineConfigPool{}, everyNode, builder.WithPredicates(predicate.Funcs{UpdateFunc: poolChanged})).
		Watches(&mcfgv1.MachineConfig{}, everyNode, builder.WithPredicates(versionChanged())).
		WithOptions(requeue.TypedOptions[request](requeue.API(), workers)).
		WithLogConstructor(func(req *request) logr.Logger {
			if req == nil {
				return log
			}
			return log.WithValues("scope", string(req.scope), "node", req.node)
		}), requeue.Quietly(r)
}

func enqueue(delay time.Duration, requestFor func(client.Object) request) handler.TypedEventHandler[client.Object, request] {
	return requeue.Gather(func(_ context.Context, object client.Object) []request { return []request{requestFor(object)} }, requeue.For[request](delay))
}

// nodeChanged drops heartbeats and other people's annotations, and starts a new phase's hold.
func (r *reconciler) nodeChanged(e event.UpdateEvent) bool {
	oldNode, _ := e.ObjectOld.(*corev1.Node)
	newNode, _ := e.ObjectNew.(*corev1.Node)
	before, after := protocol.Of(oldNode), protocol.Of(newNode)
	if status.Moved(before, after) {
		r.holds.renew(after.Name, time.Now())
	}
	r.tellDisplaced(oldNode, newNode)
	return before != after || !maps.Equal(oldNode.Labels, newNode.Labels) || protocol.NeedsMigration(newNode)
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
		if halt := pool.Status.Canary.HaltOf(pool.Spec.Configuration.Name); halt != nil {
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
