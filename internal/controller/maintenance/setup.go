package maintenance

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/kube/nodecache"
	"github.com/machinist-dev/machinist/internal/kube/requeue"
	"github.com/machinist-dev/machinist/internal/kube/timing"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/internal/rollout/schedule"
)

// Setup adds the controller that reports on NodeMaintenances.
func Setup(mgr ctrl.Manager, timings timing.Timings) error {
	r := &reconciler{client: mgr.GetClient(), live: nodecache.Live(mgr), recorder: mgr.GetEventRecorder("machinist-maintenance"), timings: timings}
	wake := requeue.Gather(r.wake, r.tempo.Delay)
	return ctrl.NewControllerManagedBy(mgr).
		Named("maintenance").
		Watches(&machinistv1.NodeMaintenance{}, wake).
		Watches(&mcfgv1.MachineConfigPool{}, wake).
		Watches(&corev1.Node{}, wake, requeue.Updates(nodecache.Changed)).
		WithOptions(requeue.API().Options(1)).
		Complete(requeue.Quietly(r))
}

// wake returns the controller's one key. It lets the controller sleep in a cluster that has no maintenance.
func (r *reconciler) wake(ctx context.Context, object client.Object) []ctrl.Request {
	matters := true
	switch o := object.(type) {
	case *corev1.Node:
		matters = schedule.InMaintenance(protocol.Of(o))
	case *mcfgv1.MachineConfigPool:
		matters = slices.ContainsFunc(o.Status.Slots, func(s mcfgv1.Slot) bool { return s.Maintenance != nil })
	}
	var requests machinistv1.NodeMaintenanceList
	if matters || r.client.List(ctx, &requests, client.Limit(1), client.UnsafeDisableDeepCopy) != nil || len(requests.Items) > 0 {
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Name: "all"}}}
	}
	return nil
}

// SetupRebootRequired adds the controller that turns a distribution's "reboot required" flag
// into a NodeMaintenance, if the pool's RolloutPolicy asks for that.
func SetupRebootRequired(mgr ctrl.Manager) error {
	r := &rebootReconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), recorder: mgr.GetEventRecorder("machinist-reboot-required")}
	flagged := handler.EnqueueRequestsFromMapFunc(nodecache.NodesWhere(r.client, func(node *corev1.Node) bool {
		return protocol.ReportOf(node).RebootRequired != ""
	}))
	specChanged := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	return ctrl.NewControllerManagedBy(mgr).
		Named("reboot-required").
		For(&corev1.Node{}, builder.WithPredicates(predicate.Or[client.Object](predicate.AnnotationChangedPredicate{}, predicate.LabelChangedPredicate{}))).
		Watches(&machinistv1.NodeMaintenance{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, request client.Object) []ctrl.Request {
			return []ctrl.Request{{NamespacedName: client.ObjectKey{Name: request.(*machinistv1.NodeMaintenance).Spec.NodeName}}}
		})).
		Watches(&machinistv1.RolloutPolicy{}, flagged, specChanged).
		Watches(&mcfgv1.MachineConfigPool{}, flagged, specChanged).
		WithOptions(requeue.API().Options(1)).
		Complete(requeue.Quietly(r))
}
