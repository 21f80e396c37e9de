package generate

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/kube/requeue"
)

// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=controllerconfigs,verbs=get;list;watch
// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=controllerconfigs/status;controllerconfigs/finalizers,verbs=update
// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=machineconfigs,verbs=get;list;watch;create;update
// +kubebuilder:rbac:groups="",namespace=machinist-system,resources=secrets,verbs=get;list;watch

// SetupBase adds the template controller to a manager that runs in namespace, and
// whose cache holds the Secrets of that namespace.
func SetupBase(mgr ctrl.Manager, namespace, version string) error {
	r := &BaseReconciler{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Namespace: namespace, Version: version}
	theOne := reconcile.Request{NamespacedName: client.ObjectKey{Name: mcfgv1.ControllerConfigName}}
	when := func(concerns func(context.Context, client.Object) bool) handler.EventHandler {
		return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, obj client.Object) []reconcile.Request {
			if !concerns(ctx, obj) {
				return nil
			}
			return []reconcile.Request{theOne}
		})
	}
	return ctrl.NewControllerManagedBy(mgr).
		Named("template").
		WithOptions(requeue.API().Options(1)).
		For(&mcfgv1.ControllerConfig{}, builder.WithPredicates(predicate.NewPredicateFuncs(func(obj client.Object) bool {
			return obj.GetName() == theOne.Name
		}))).
		// By name, not by owner: an edit may have removed the owner.
		Watches(&mcfgv1.MachineConfig{}, when(func(_ context.Context, obj client.Object) bool {
			return generate.IsBase(obj.GetName())
		})).
		Watches(&corev1.Secret{}, when(func(ctx context.Context, obj client.Object) bool {
			// If the cache is behind, the ControllerConfig's own event is still to come.
			var cc mcfgv1.ControllerConfig
			return r.Client.Get(ctx, theOne.NamespacedName, &cc) == nil && r.pullSecretKey(&cc) == client.ObjectKeyFromObject(obj)
		})).
		Complete(requeue.Quietly(r))
}
