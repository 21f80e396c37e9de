package nodemarks

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/render"
	"github.com/machinist-dev/machinist/internal/kube"
	"github.com/machinist-dev/machinist/internal/kube/nodecache"
	"github.com/machinist-dev/machinist/internal/kube/requeue"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// SetupPolicyStamp adds the controller that stamps a drifted Node with the version of its pool's
// RolloutPolicy. A daemon watches only its Node, and needs to hear of a new policy only if it has drift.
func SetupPolicyStamp(mgr ctrl.Manager) error {
	c := mgr.GetClient()
	drifted := func(node *corev1.Node) bool { return protocol.ReportOf(node).Drift != "" }
	onlyDrifted := predicate.NewPredicateFuncs(func(node client.Object) bool { return drifted(node.(*corev1.Node)) })
	return ctrl.NewControllerManagedBy(mgr).
		Named("rollout-policy").
		For(&corev1.Node{}, builder.WithPredicates(onlyDrifted, predicate.AnnotationChangedPredicate{})).
		Watches(&machinistv1.RolloutPolicy{}, handler.EnqueueRequestsFromMapFunc(nodecache.NodesWhere(c, drifted))).
		WithOptions(requeue.API().Options(1)).
		Complete(requeue.Quietly(reconcile.AsReconciler(c, stamper{c})))
}

type stamper struct {
	client client.Client
}

// +kubebuilder:rbac:groups=machinist.dev,resources=rolloutpolicies,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;watch;patch

func (s stamper) Reconcile(ctx context.Context, node *corev1.Node) (ctrl.Result, error) {
	n := protocol.Of(node)
	pool, known := render.PoolOf(n.Current)
	if !known || n.Excluded {
		return ctrl.Result{}, nil
	}
	var stamp string
	policy := &machinistv1.RolloutPolicy{}
	if err := s.client.Get(ctx, client.ObjectKey{Name: pool}, policy); err == nil {
		stamp = fmt.Sprintf("%s/%d", policy.UID, policy.Generation)
	} else if client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	if n.PolicyVersion == stamp {
		return ctrl.Result{}, nil
	}
	next := node.DeepCopy()
	protocol.EditOrder(next, func(o *protocol.Order) { o.PolicyVersion = stamp })
	return ctrl.Result{}, client.IgnoreNotFound(kube.Patch(ctx, s.client, node, next))
}
