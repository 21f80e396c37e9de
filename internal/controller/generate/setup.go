// Package generate has two controllers. One keeps the base configs 00-master and 00-worker in
// step with the ControllerConfig. The other does the same for the MachineConfigs of
// KubeletConfigs and ContainerRuntimeConfigs, which this package calls sources.
package generate

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/config/render"
	"github.com/machinist-dev/machinist/internal/kube/requeue"
	"github.com/machinist-dev/machinist/internal/kube/timing"
)

// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=controllerconfigs,verbs=get;list;watch
// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=controllerconfigs/status;controllerconfigs/finalizers,verbs=update
// +kubebuilder:rbac:groups="",namespace=machinist-system,resources=secrets,verbs=get;list;watch

// SetupBase adds the controller of the base configs. The manager runs in namespace, and caches its Secrets.
func SetupBase(mgr ctrl.Manager, namespace, version string) error {
	const name = mcfgv1.ControllerConfigName
	r := &BaseReconciler{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Namespace: namespace, Version: version}
	return ctrl.NewControllerManagedBy(mgr).
		Named("template").
		WithOptions(requeue.API().Options(1)).
		For(&mcfgv1.ControllerConfig{}, builder.WithPredicates(predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.GetName() == name }))).
		// By name, because an edit may have removed the owner.
		Watches(&mcfgv1.MachineConfig{}, enqueueIf(name, func(_ context.Context, obj client.Object) bool { return generate.IsBase(obj.GetName()) })).
		Watches(&corev1.Secret{}, enqueueIf(name, func(ctx context.Context, obj client.Object) bool {
			// If the cache is behind, the ControllerConfig's own event is still to come.
			var cc mcfgv1.ControllerConfig
			return r.Client.Get(ctx, client.ObjectKey{Name: name}, &cc) == nil && r.pullSecretKey(&cc) == client.ObjectKeyFromObject(obj)
		})).
		Complete(requeue.Quietly(r))
}

// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=kubeletconfigs;containerruntimeconfigs,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=kubeletconfigs/status;containerruntimeconfigs/status,verbs=update
// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=kubeletconfigs/finalizers;containerruntimeconfigs/finalizers,verbs=update
// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=machineconfigs,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=machineconfigpools,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=nodes,verbs=list;watch

// Setup adds the controller of the sources.
func Setup(mgr ctrl.Manager, version string, timings timing.Timings) error {
	const name = "all"
	r := &sourceReconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), version: version}
	always := enqueueIf(name, func(context.Context, client.Object) bool { return true })
	// Nodes matter only to the status of ContainerRuntimeConfigs.
	forRuntimes := requestIf(name, func(ctx context.Context, _ client.Object) bool {
		var runtimes mcfgv1.ContainerRuntimeConfigList
		return r.client.List(ctx, &runtimes, client.Limit(1), client.UnsafeDisableDeepCopy) != nil || len(runtimes.Items) > 0
	})
	return ctrl.NewControllerManagedBy(mgr).
		Named("generator").
		WithOptions(requeue.API().Options(1)).
		Watches(&mcfgv1.KubeletConfig{}, always).
		Watches(&mcfgv1.ContainerRuntimeConfig{}, always).
		Watches(&mcfgv1.MachineConfigPool{}, always,
			builder.WithPredicates(predicate.Or[client.Object](predicate.LabelChangedPredicate{}, predicate.GenerationChangedPredicate{}))).
		Watches(&mcfgv1.MachineConfig{}, enqueueIf(name, func(_ context.Context, obj client.Object) bool { return render.GeneratedFor(obj) != "" })).
		Watches(&corev1.Node{}, requeue.Gather(forRuntimes, requeue.For[ctrl.Request](timings.NodeBatch)),
			requeue.Updates(func(before, after *corev1.Node) bool {
				return before.Status.NodeInfo.ContainerRuntimeVersion != after.Status.NodeInfo.ContainerRuntimeVersion || !maps.Equal(before.Labels, after.Labels)
			})).
		Complete(requeue.Quietly(r))
}

func enqueueIf(name string, matters func(context.Context, client.Object) bool) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(requestIf(name, matters))
}

func requestIf(name string, matters func(context.Context, client.Object) bool) handler.MapFunc {
	return func(ctx context.Context, obj client.Object) []ctrl.Request {
		if !matters(ctx, obj) {
			return nil
		}
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Name: name}}}
	}
}
