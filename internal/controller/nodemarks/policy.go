package nodemarks

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/render"
	"github.com/machinist-dev/machinist/internal/kube/requeue"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// nudger stamps a drifted Node with the version of its pool's RolloutPolicy. A
// daemon watches only its Node, and a node with no drift has no need to know.
type nudger struct {
	client client.Client
}

// SetupPolicyStamp adds the controller that tells daemons when their pool's RolloutPolicy has changed.
func SetupPolicyStamp(mgr ctrl.Manager) error {
	n := &nudger{client: mgr.GetClient()}
	return ctrl.NewControllerManagedBy(mgr).
		Named("rollout-policy").
		For(&corev1.Node{}, builder.WithPredicates(predicate.NewPredicateFuncs(drifted), predicate.AnnotationChangedPredicate{})).
		Watches(&machinistv1.RolloutPolicy{}, handler.EnqueueRequestsFromMapFunc(n.driftedNodes)).
		WithOptions(requeue.API().Options(1)).
		Complete(requeue.Quietly(n))
}

// +kubebuilder:rbac:groups=machinist.dev,resources=rolloutpolicies,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;watch;patch

func (n *nudger) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	node := &corev1.Node{}
	if err := n.client.Get(ctx, req.NamespacedName, node); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	state := protocol.Of(node)
	pool, known := render.PoolOf(state.Current)
	if !known || state.Excluded {
		return ctrl.Result{}, nil
	}
	var stamp string
	policy := &machinistv1.RolloutPolicy{}
	if err := n.client.Get(ctx, client.ObjectKey{Name: pool}, policy); err == nil {
		stamp = fmt.Sprintf("%s/%d", policy.UID, policy.Generation)
	} else if client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	if state.PolicyVersion == stamp {
		return ctrl.Result{}, nil
	}
	before := node.DeepCopy()
	protocol.EditOrder(node, func(o *protocol.Order) { o.PolicyVersion = stamp })
	return ctrl.Result{}, client.IgnoreNotFound(n.client.Patch(ctx, node, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})))
}

func drifted(object client.Object) bool {
	node, _ := object.(*corev1.Node)
	return protocol.ReportOf(node).Drift != ""
}

func (n *nudger) driftedNodes(ctx context.Context, _ client.Object) []ctrl.Request {
	var nodes corev1.NodeList
	if err := n.client.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		// The cache fails only before it has synced, when every such node is queued anyway.
		logf.FromContext(ctx).V(1).Info("Cannot list nodes yet", "cause", err.Error())
		return nil
	}
	var requests []ctrl.Request
	for i := range nodes.Items {
		if node := &nodes.Items[i]; drifted(node) {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(node)})
		}
	}
	return requests
}
