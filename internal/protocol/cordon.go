package protocol

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
)

// CordonNode keeps new pods off a node. A cordon that is there already stays its owner's.
func CordonNode(node *corev1.Node) {
	if node.Spec.Unschedulable {
		return
	}
	node.Spec.Unschedulable = true
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, machinistv1.CordonedAnnotation, "true")
	// Someone may have uncordoned a drained node, and pods have come.
	voidAnswers(node)
}

// UncordonNode undoes CordonNode, and takes away all that is left of a drain.
func UncordonNode(node *corev1.Node) {
	if metav1.HasAnnotation(node.ObjectMeta, machinistv1.CordonedAnnotation) {
		node.Spec.Unschedulable = false
	}
	delete(node.Annotations, machinistv1.CordonedAnnotation)
	RejoinLoadBalancers(node)
	voidAnswers(node)
	ForgetProgress(node)
}

// ForgetProgress takes off the signs of a drain that is going on.
func ForgetProgress(node *corev1.Node) {
	delete(node.Annotations, machinistv1.DrainStartedAnnotation)
	delete(node.Annotations, machinistv1.DrainResumedAnnotation)
	delete(node.Annotations, machinistv1.DrainBlockedAnnotation)
	delete(node.Annotations, machinistv1.DrainWaitingAnnotation)
	delete(node.Annotations, machinistv1.DrainDetachingAnnotation)
}

// voidAnswers takes back every word that the node is empty.
func voidAnswers(node *corev1.Node) {
	if Of(node).LastDrain.IsDrain() {
		delete(node.Annotations, mcfgv1.LastAppliedDrainAnnotation)
	}
	delete(node.Annotations, machinistv1.MaintenanceDrainedAnnotation)
}
