package nodemarks

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/kube/nodecache"
	"github.com/machinist-dev/machinist/internal/kube/requeue"
)

// workers is one, so that tainting a large pool leaves the API server to the nodes under way.
const workers = 1

// Setup adds the controller to a manager. A node's progress queues that node alone;
// all are queued only when a pool changes course, or a forecast may have changed.
func Setup(mgr ctrl.Manager) error {
	r := &reconciler{client: mgr.GetClient(), forecasts: change.NewForecastMemo()}
	everyNode := handler.EnqueueRequestsFromMapFunc(r.allNodes)
	return ctrl.NewControllerManagedBy(mgr).
		Named("marks").
		For(&corev1.Node{}, builder.WithPredicates(predicate.Funcs{UpdateFunc: nodeChanged})).
		Watches(&mcfgv1.MachineConfigPool{}, everyNode, builder.WithPredicates(predicate.Funcs{UpdateFunc: courseChanged})).
		Watches(&mcfgv1.MachineConfigPool{}, handler.Funcs{UpdateFunc: queueChangedHolders}).
		Watches(&mcfgv1.MachineConfig{}, handler.EnqueueRequestsFromMapFunc(r.allNodesIfTarget)).
		Watches(&operatorv1.MachineConfiguration{}, everyNode, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WithOptions(requeue.API().Options(workers)).
		Complete(requeue.Quietly(r))
}

// nodeChanged drops heartbeats.
func nodeChanged(e event.UpdateEvent) bool {
	before, _ := e.ObjectOld.(*corev1.Node)
	after, _ := e.ObjectNew.(*corev1.Node)
	return !maps.Equal(before.Labels, after.Labels) || !maps.Equal(before.Annotations, after.Annotations) ||
		!equality.Semantic.DeepEqual(before.Spec.Taints, after.Spec.Taints)
}

func courseChanged(e event.UpdateEvent) bool {
	before, _ := e.ObjectOld.(*mcfgv1.MachineConfigPool)
	after, _ := e.ObjectNew.(*mcfgv1.MachineConfigPool)
	return before.UID != after.UID || courseOf(before) != courseOf(after)
}

// queueChangedHolders queues the nodes that have gained or lost a slot.
func queueChangedHolders(_ context.Context, e event.UpdateEvent, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) {
	type holding struct {
		node      string
		admission int64
	}
	holdings := func(object client.Object) sets.Set[holding] {
		pool, _ := object.(*mcfgv1.MachineConfigPool)
		held := sets.New[holding]()
		for _, slot := range pool.Status.Slots {
			held.Insert(holding{slot.Node, slot.Sequence})
		}
		return held
	}
	for h := range holdings(e.ObjectOld).SymmetricDifference(holdings(e.ObjectNew)) {
		queue.Add(ctrl.Request{NamespacedName: client.ObjectKey{Name: h.node}})
	}
}

// allNodesIfTarget is for a target that reaches the cache after the pool that names it.
func (r *reconciler) allNodesIfTarget(ctx context.Context, config client.Object) []ctrl.Request {
	pools, err := nodecache.Pools(ctx, r.client)
	if err != nil || !slices.ContainsFunc(pools, func(p mcfgv1.MachineConfigPool) bool { return p.Spec.Configuration.Name == config.GetName() }) {
		return nil
	}
	return r.allNodes(ctx, config)
}

// allNodes does not stop at a pool's members: its selector can take nodes from any other.
func (r *reconciler) allNodes(ctx context.Context, _ client.Object) []ctrl.Request {
	var nodes corev1.NodeList
	if err := r.client.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		// The cache fails only before it has synced, when every node is queued anyway.
		logf.FromContext(ctx).V(1).Info("Cannot list nodes yet", "cause", err.Error())
		return nil
	}
	requests := make([]ctrl.Request, len(nodes.Items))
	for i := range nodes.Items {
		requests[i].Name = nodes.Items[i].Name
	}
	return requests
}
