package defaults

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/config/validate"
	"github.com/machinist-dev/machinist/internal/kube/requeue"
)

// SetupDisruptionStatus adds the controller that shows the node disruption policy in force.
func SetupDisruptionStatus(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).
		Named("disruption-policy").
		For(&operatorv1.MachineConfiguration{}).
		WithOptions(requeue.API().Options(1)).
		Complete(requeue.Quietly(&policyReconciler{client: mgr.GetClient()}))
}

type policyReconciler struct {
	client client.Client
}

// +kubebuilder:rbac:groups=operator.openshift.io,resources=machineconfigurations,verbs=get;list;watch
// +kubebuilder:rbac:groups=operator.openshift.io,resources=machineconfigurations/status,verbs=update

func (r *policyReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	config := &operatorv1.MachineConfiguration{}
	if err := r.client.Get(ctx, req.NamespacedName, config); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	status := config.Status.DeepCopy()
	status.ObservedGeneration = config.Generation
	status.NodeDisruptionPolicyStatus.ClusterPolicies = change.NewPolicy(config.Spec.NodeDisruptionPolicy).InForce()
	noEffect := metav1.Condition{Type: operatorv1.NoEffect, Status: metav1.ConditionFalse, Reason: "AsExpected", ObservedGeneration: config.Generation}
	if fields := validate.ConfigurationFieldsWithoutEffect(config.Spec); len(fields) > 0 {
		noEffect.Status, noEffect.Reason = metav1.ConditionTrue, "OpenShiftOnlyFields"
		noEffect.Message = "Only OpenShift acts on " + strings.Join(fields, ", ")
	}
	meta.SetStatusCondition(&status.Conditions, noEffect)
	if equality.Semantic.DeepEqual(config.Status, *status) {
		return ctrl.Result{}, nil
	}
	config.Status = *status
	if err := r.client.Status().Update(ctx, config); client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, fmt.Errorf("storing the policy in force: %w", err)
	}
	return ctrl.Result{}, nil
}
