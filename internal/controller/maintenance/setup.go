package maintenance

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/kube/nodecache"
	"github.com/machinist-dev/machinist/internal/kube/requeue"
	"github.com/machinist-dev/machinist/internal/kube/timing"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/internal/rollout/schedule"
)

// Setup adds the controller to a manager.
func Setup(mgr ctrl.Manager, timings timing.Timings) error {
	r := &reconciler{client: mgr.GetClient(), live: nodecache.Live(mgr), recorder: mgr.GetEventRecorder("machinist-maintenance"), timings: timings}
	always := requeue.Gather(func(context.Context, client.Object) []ctrl.Request { return everything() }, r.tempo.Delay)
	return ctrl.NewControllerManagedBy(mgr).
		Named("maintenance").
		Watches(&machinistv1.NodeMaintenance{}, always).
		Watches(&mcfgv1.MachineConfigPool{}, requeue.Gather(r.ifPoolMatters, r.tempo.Delay)).
		Watches(&corev1.Node{}, requeue.Gather(r.ifNodeMatters, r.tempo.Delay),
			builder.WithPredicates(predicate.Funcs{UpdateFunc: nodeChanged})).
		WithOptions(requeue.API().Options(1)).
		Complete(requeue.Quietly(r))
}

// everything is the controller's one key.
func everything() []ctrl.Request {
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Name: "all"}}}
}

// nodeChanged drops heartbeats and other people's annotations.
func nodeChanged(e event.UpdateEvent) bool {
	before, _ := e.ObjectOld.(*corev1.Node)
	after, _ := e.ObjectNew.(*corev1.Node)
	return protocol.Of(before) != protocol.Of(after) || !maps.Equal(before.Labels, after.Labels)
}

func (r *reconciler) ifNodeMatters(ctx context.Context, object client.Object) []ctrl.Request {
	node, _ := object.(*corev1.Node)
	return r.ifRequestsOr(ctx, schedule.InMaintenance(protocol.Of(node)))
}

func (r *reconciler) ifPoolMatters(ctx context.Context, object client.Object) []ctrl.Request {
	pool, _ := object.(*mcfgv1.MachineConfigPool)
	return r.ifRequestsOr(ctx, slices.ContainsFunc(pool.Status.Slots, func(s mcfgv1.Slot) bool { return s.Maintenance != nil }))
}

// ifRequestsOr keeps the controller asleep in a cluster that has no requests.
func (r *reconciler) ifRequestsOr(ctx context.Context, matters bool) []ctrl.Request {
	var requests machinistv1.NodeMaintenanceList
	if matters || r.client.List(ctx, &requests, client.Limit(1), client.UnsafeDisableDeepCopy) != nil || len(requests.Items) > 0 {
		return everything()
	}
	return nil
}
