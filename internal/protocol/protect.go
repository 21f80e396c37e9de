package protocol

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
)

// The annotations that, with the value "true", keep an autoscaler from removing a node.
const (
	ClusterAutoscalerAnnotation = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	KarpenterAnnotation         = "karpenter.sh/do-not-disrupt"
)

func protections() []string { return []string{ClusterAutoscalerAnnotation, KarpenterAnnotation} }

// Protect keeps autoscalers from removing a node, which a drain makes look unneeded.
// An annotation that is there already stays its owner's, whatever its value.
func Protect(node *corev1.Node) {
	var ours []string
	for _, key := range protections() {
		if _, present := node.Annotations[key]; !present || owns(node, key) {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, "true")
			ours = append(ours, key)
		}
	}
	if len(ours) > 0 {
		node.Annotations[machinistv1.ProtectedAnnotation] = strings.Join(ours, ",")
	}
}

// Unprotect undoes Protect.
func Unprotect(node *corev1.Node) {
	for _, key := range protections() {
		if owns(node, key) {
			delete(node.Annotations, key)
		}
	}
	delete(node.Annotations, machinistv1.ProtectedAnnotation)
}

// owns is false once someone has given our annotation another value.
func owns(node *corev1.Node, key string) bool {
	return node.Annotations[key] == "true" && slices.Contains(strings.Split(node.Annotations[machinistv1.ProtectedAnnotation], ","), key)
}
