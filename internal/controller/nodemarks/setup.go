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
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/kube/nodecache"
	"github.com/machinist-dev/machinist/internal/kube/requeue"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// Setup adds the controller to a manager. A node's progress queues only that node. All nodes are
// queued when a pool's target or spec changes, because its selector can take nodes from any other pool.
func Setup(mgr ctrl.Manager) error {
	r := &reconciler{client: mgr.GetClient(), forecasts: change.NewForecastMemo()}
	allNodes := nodecache.NodesWhere(r.client, func(*corev1.Node) bool { return true })
	driftedNodes := nodecache.NodesWhere(r.client, func(node *corev1.Node) bool { return protocol.ReportOf(node).Drift != "" })
	// A target can reach the cache after the pool that names it.
	allNodesIfTarget := func(ctx context.Context, config client.Object) []ctrl.Request {
		pools, err := nodecache.Pools(ctx, r.client)
		if err != nil || !slices.ContainsFunc(pools, func(p mcfgv1.MachineConfigPool) bool { return p.Spec.Configuration.Name == config.GetName() }) {
			return nil
		}
		return allNodes(ctx, config)
	}
	return ctrl.NewControllerManagedBy(mgr).
		Named("marks").
		For(&corev1.Node{}, requeue.Updates(marksMayChange)).
		Watches(&mcfgv1.MachineConfigPool{}, handler.EnqueueRequestsFromMapFunc(allNodes), requeue.Updates(taintsMayChange)).
		Watches(&mcfgv1.MachineConfigPool{}, handler.Funcs{UpdateFunc: queueChangedHolders}).
		Watches(&mcfgv1.MachineConfig{}, handler.EnqueueRequestsFromMapFunc(allNodesIfTarget)).
		Watches(&machinistv1.RolloutPolicy{}, handler.EnqueueRequestsFromMapFunc(driftedNodes)).
		Watches(&operatorv1.MachineConfiguration{}, handler.EnqueueRequestsFromMapFunc(allNodes), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		// One worker, so that tainting a large pool leaves the API server to the nodes that are updating.
		WithOptions(requeue.API().Options(1)).
		Complete(requeue.Quietly(r))
}

func marksMayChange(before, after *corev1.Node) bool {
	return !maps.Equal(before.Labels, after.Labels) || !maps.Equal(before.Annotations, after.Annotations) ||
		!equality.Semantic.DeepEqual(before.Spec.Taints, after.Spec.Taints)
}

func taintsMayChange(before, after *mcfgv1.MachineConfigPool) bool {
	return before.Generation != after.Generation || hasChosen(before) != hasChosen(after) || activeTarget(before) != activeTarget(after)
}

// queueChangedHolders queues the nodes that have gained or lost a slot.
func queueChangedHolders(_ context.Context, e event.UpdateEvent, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) {
	type key struct {
		node     string
		sequence int64
	}
	slots := func(pool client.Object) sets.Set[key] {
		keys := sets.New[key]()
		for _, slot := range pool.(*mcfgv1.MachineConfigPool).Status.Slots {
			keys.Insert(key{slot.Node, slot.Sequence})
		}
		return keys
	}
	for slot := range slots(e.ObjectOld).SymmetricDifference(slots(e.ObjectNew)) {
		queue.Add(ctrl.Request{NamespacedName: client.ObjectKey{Name: slot.node}})
	}
}
