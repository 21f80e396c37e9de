// Package nodecache keeps the manager's view of thousands of Nodes small, and
// brings it up to date without listing them all.
package nodecache

import (
	"unique"

	corev1 "k8s.io/api/core/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
)

// Transform is the cache's transform for Nodes and their reports. It drops a Node's bulk,
// such as its images. Nodes are therefore only ever patched: an update would send the gaps.
func Transform(object any) (any, error) {
	switch o := object.(type) {
	case *corev1.Node:
		trim(o)
	case *mcfgv1.MachineConfigNode:
		o.ManagedFields = nil
		for i := range o.Status.Conditions {
			c := &o.Status.Conditions[i]
			c.Type, c.Status, c.Reason = shared(c.Type), shared(c.Status), shared(c.Reason)
		}
	}
	return object, nil
}

// shared makes equal strings use the same memory. Nodes have many of them.
func shared[S ~string](text S) S { return unique.Make(text).Value() }

func trim(node *corev1.Node) {
	conditions := make([]corev1.NodeCondition, len(node.Status.Conditions))
	for i, c := range node.Status.Conditions {
		conditions[i] = corev1.NodeCondition{Type: shared(c.Type), Status: shared(c.Status), LastTransitionTime: c.LastTransitionTime}
	}
	for _, texts := range []map[string]string{node.Labels, node.Annotations} {
		for key, value := range texts {
			texts[shared(key)] = shared(value)
		}
	}
	node.ManagedFields = nil
	node.Status = corev1.NodeStatus{
		Conditions: conditions,
		NodeInfo:   corev1.NodeSystemInfo{ContainerRuntimeVersion: node.Status.NodeInfo.ContainerRuntimeVersion},
	}
}
