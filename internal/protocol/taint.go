package protocol

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
)

// UpdateInProgress is the key of the taint by which the Machine Config Operator
// steers pods away from a node that is yet to be drained.
const UpdateInProgress = "UpdateInProgress"

func isUpdateTaint(t corev1.Taint) bool {
	return t.Key == UpdateInProgress && t.Effect == corev1.TaintEffectPreferNoSchedule
}

// Taint has the scheduler prefer other nodes. A taint that is there already stays its owner's.
func Taint(node *corev1.Node) {
	if !slices.ContainsFunc(node.Spec.Taints, isUpdateTaint) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: UpdateInProgress, Effect: corev1.TaintEffectPreferNoSchedule})
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, machinistv1.TaintedAnnotation, "true")
	}
}

// Untaint undoes Taint.
func Untaint(node *corev1.Node) {
	if metav1.HasAnnotation(node.ObjectMeta, machinistv1.TaintedAnnotation) {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isUpdateTaint)
		delete(node.Annotations, machinistv1.TaintedAnnotation)
	}
}
