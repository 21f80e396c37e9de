package maintenance

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/kube/requeue"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// SetupRebootRequired adds the controller to a manager.
func SetupRebootRequired(mgr ctrl.Manager) error {
	r := &rebootReconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), recorder: mgr.GetEventRecorder("machinist-reboot-required")}
	flagged, respecified := handler.EnqueueRequestsFromMapFunc(r.flaggedNodes), builder.WithPredicates(predicate.GenerationChangedPredicate{})
	return ctrl.NewControllerManagedBy(mgr).
		Named("reboot-required").
		For(&corev1.Node{}, builder.WithPredicates(predicate.Or[client.Object](predicate.AnnotationChangedPredicate{}, predicate.LabelChangedPredicate{}))).
		Watches(&machinistv1.NodeMaintenance{}, handler.EnqueueRequestsFromMapFunc(nodeOf)).
		Watches(&machinistv1.RolloutPolicy{}, flagged, respecified).
		Watches(&mcfgv1.MachineConfigPool{}, flagged, respecified).
		WithOptions(requeue.API().Options(1)).
		Complete(requeue.Quietly(r))
}

func nodeOf(_ context.Context, object client.Object) []ctrl.Request {
	request, _ := object.(*machinistv1.NodeMaintenance)
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Name: request.Spec.NodeName}}}
}

func (r *rebootReconciler) flaggedNodes(ctx context.Context, _ client.Object) []ctrl.Request {
	var nodes corev1.NodeList
	if err := r.client.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		// The cache fails only before it has synced, when every node is queued anyway.
		logf.FromContext(ctx).V(1).Info("Cannot list nodes yet", "cause", err.Error())
		return nil
	}
	var requests []ctrl.Request
	for i := range nodes.Items {
		if node := &nodes.Items[i]; protocol.ReportOf(node).RebootRequired != "" {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(node)})
		}
	}
	return requests
}
