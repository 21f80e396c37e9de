// Package defaults creates the objects that a cluster needs when they are
// missing: the ControllerConfig, the MachineConfiguration, and the pools master
// and worker. It never changes one that exists.
package defaults

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/source"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
	"github.com/machinist-dev/machinist/internal/generate"
	"github.com/machinist-dev/machinist/internal/requeue"
)

const controlPlaneLabel = "node-role.kubernetes.io/control-plane"

type queue = workqueue.TypedRateLimitingInterface[ctrl.Request]

// Setup adds the controller to a manager. It runs at start, and after a deletion.
func Setup(mgr ctrl.Manager) error {
	all := ctrl.Request{NamespacedName: client.ObjectKey{Name: "defaults"}}
	onDelete := handler.Funcs{DeleteFunc: func(_ context.Context, _ event.DeleteEvent, q queue) { q.Add(all) }}
	return ctrl.NewControllerManagedBy(mgr).
		Named("defaults").
		WatchesRawSource(source.Func(func(_ context.Context, q queue) error {
			q.Add(all)
			return nil
		})).
		Watches(&mcfgv1.MachineConfigPool{}, onDelete).
		Watches(&mcfgv1.ControllerConfig{}, onDelete).
		Watches(&operatorv1.MachineConfiguration{}, onDelete).
		WithOptions(requeue.API().Options(1)).
		Complete(requeue.Quietly(&reconciler{client: mgr.GetClient()}))
}

type reconciler struct {
	client client.Client
}

// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=machineconfigpools;controllerconfigs,verbs=get;list;watch;create
// +kubebuilder:rbac:groups=operator.openshift.io,resources=machineconfigurations,verbs=get;list;watch;create

func (r *reconciler) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	for _, want := range objects() {
		existing, _ := want.DeepCopyObject().(client.Object)
		err := r.client.Get(ctx, client.ObjectKeyFromObject(want), existing)
		if apierrors.IsNotFound(err) {
			if err = r.client.Create(ctx, want); err == nil {
				logf.FromContext(ctx).Info("Created a default object", "object", want.GetName())
			}
		}
		if err != nil {
			return ctrl.Result{}, fmt.Errorf("creating %s: %w", want.GetName(), err)
		}
	}
	return ctrl.Result{}, nil
}

func objects() []client.Object {
	return []client.Object{
		&mcfgv1.ControllerConfig{ObjectMeta: metav1.ObjectMeta{Name: mcfgv1.ControllerConfigName}},
		&operatorv1.MachineConfiguration{ObjectMeta: metav1.ObjectMeta{Name: operatorv1.MachineConfigurationName}},
		pool(mcfgv1.MasterPool, metav1.LabelSelectorOpExists),
		// Stock clusters do not label their workers.
		pool(mcfgv1.WorkerPool, metav1.LabelSelectorOpDoesNotExist),
	}
}

func pool(name string, controlPlane metav1.LabelSelectorOperator) *mcfgv1.MachineConfigPool {
	return &mcfgv1.MachineConfigPool{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: generate.BuiltInLabels(name)},
		Spec: mcfgv1.MachineConfigPoolSpec{
			MachineConfigSelector: &metav1.LabelSelector{MatchLabels: map[string]string{mcfgv1.RoleLabel: name}},
			NodeSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
				{Key: controlPlaneLabel, Operator: controlPlane},
			}},
		},
	}
}
