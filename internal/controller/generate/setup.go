package generate

import (
	"context"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/render"
	"github.com/machinist-dev/machinist/internal/kube/requeue"
	"github.com/machinist-dev/machinist/internal/kube/timing"
)

// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=kubeletconfigs;containerruntimeconfigs;machineconfigpools,verbs=get;list;watch
// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=kubeletconfigs/status;containerruntimeconfigs/status,verbs=update
// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=kubeletconfigs/finalizers;containerruntimeconfigs/finalizers,verbs=update
// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=machineconfigs,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups="",resources=nodes,verbs=list;watch

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

func everything() reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Name: "all"}}
}

// Setup adds the controller to a manager.
func Setup(mgr ctrl.Manager, version string, timings timing.Timings) error {
	r := &reconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), version: version}
	when := func(concerns func(client.Object) bool) handler.EventHandler {
		return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []reconcile.Request {
			if !concerns(obj) {
				return nil
			}
			return []reconcile.Request{everything()}
		})
	}
	always := when(func(client.Object) bool { return true })
	return ctrl.NewControllerManagedBy(mgr).
		Named("generator").
		WithOptions(requeue.API().Options(1)).
		Watches(&mcfgv1.KubeletConfig{}, always).
		Watches(&mcfgv1.ContainerRuntimeConfig{}, always).
		Watches(&mcfgv1.MachineConfigPool{}, always, builder.WithPredicates(predicate.Or[client.Object](predicate.LabelChangedPredicate{}, predicate.GenerationChangedPredicate{}))).
		Watches(&mcfgv1.MachineConfig{}, when(func(obj client.Object) bool { return render.GeneratedFor(obj) != "" })).
		Watches(&corev1.Node{}, handler.Funcs{
			CreateFunc: func(ctx context.Context, _ event.CreateEvent, q queue) { r.recount(ctx, q, timings.NodeBatch) },
			DeleteFunc: func(ctx context.Context, _ event.DeleteEvent, q queue) { r.recount(ctx, q, timings.NodeBatch) },
			UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) {
				before, after := e.ObjectOld.(*corev1.Node), e.ObjectNew.(*corev1.Node)
				if before.Status.NodeInfo.ContainerRuntimeVersion != after.Status.NodeInfo.ContainerRuntimeVersion || !maps.Equal(before.Labels, after.Labels) {
					r.recount(ctx, q, timings.NodeBatch)
				}
			},
		}).
		Complete(requeue.Quietly(r))
}

// recount asks for a pass if any status speaks of nodes.
func (r *reconciler) recount(ctx context.Context, q queue, delay time.Duration) {
	var runtimes mcfgv1.ContainerRuntimeConfigList
	if err := r.client.List(ctx, &runtimes, client.Limit(1), client.UnsafeDisableDeepCopy); err != nil || len(runtimes.Items) > 0 {
		q.AddAfter(everything(), delay)
	}
}
