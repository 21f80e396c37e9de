package protocol

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
)

// LeaveLoadBalancers has external load balancers stop sending traffic to a node. A
// label that is there already stays its owner's, whatever its value.
func LeaveLoadBalancers(node *corev1.Node) {
	if !metav1.HasLabel(node.ObjectMeta, corev1.LabelNodeExcludeBalancers) {
		metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelNodeExcludeBalancers, "true")
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, machinistv1.OutOfLoadBalancersAnnotation, "true")
	}
}

// RejoinLoadBalancers undoes LeaveLoadBalancers.
func RejoinLoadBalancers(node *corev1.Node) {
	if ownsBalancerLabel(node) {
		delete(node.Labels, corev1.LabelNodeExcludeBalancers)
	}
	delete(node.Annotations, machinistv1.OutOfLoadBalancersAnnotation)
}

// LabelsOfOthers returns a node's labels as they are without a drain. They are not to be
// changed. Pools select by these, so that no drain can move a node to another pool.
func LabelsOfOthers(node metav1.Object) map[string]string {
	if !ownsBalancerLabel(node) {
		return node.GetLabels()
	}
	labels := maps.Clone(node.GetLabels())
	delete(labels, corev1.LabelNodeExcludeBalancers)
	return labels
}

// ownsBalancerLabel is false once someone has given our label another value.
func ownsBalancerLabel(node metav1.Object) bool {
	_, ours := node.GetAnnotations()[machinistv1.OutOfLoadBalancersAnnotation]
	return ours && node.GetLabels()[corev1.LabelNodeExcludeBalancers] == "true"
}
