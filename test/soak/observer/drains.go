package observer

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// workloads is what a drain has to take off the nodes.
type workloads struct {
	// pods are those that a scheduler might have placed.
	pods map[types.UID]*corev1.Pod
	// attached has the nodes with a volume, and whether a drain has to wait for it.
	attached map[string]bool
}

func newWorkloads() workloads {
	return workloads{pods: map[types.UID]*corev1.Pod{}, attached: map[string]bool{}}
}

func (w workloads) podChanged(pod *corev1.Pod, deleted bool, on *node) {
	switch {
	// The soak's only pods with a controller are pinned to their node, and come back.
	case deleted, metav1.GetControllerOf(pod) != nil:
		delete(w.pods, pod.UID)
	case on != nil && (!on.Spec.Unschedulable || w.pods[pod.UID] != nil):
		w.pods[pod.UID] = pod
		w.nodeChanged(on.Node)
	}
}

// nodeChanged excuses what a node with no kubelet cannot be rid of. A history has no
// clock, so whether the drain gave such a pod its grace period is not judged.
func (w workloads) nodeChanged(n *corev1.Node) {
	if _, known := w.attached[n.Name]; len(n.Status.VolumesAttached) == 0 {
		delete(w.attached, n.Name)
	} else if !known {
		w.attached[n.Name] = true
	}
	if n.Status.Conditions[0].Status != corev1.ConditionUnknown {
		return
	}
	if w.attached[n.Name] {
		w.attached[n.Name] = false
	}
	for uid, pod := range w.pods {
		if pod.Spec.NodeName == n.Name && pod.DeletionTimestamp != nil {
			delete(w.pods, uid)
		}
	}
}

func (w workloads) remainOn(node string) bool {
	for _, pod := range w.pods {
		if pod.Spec.NodeName == node {
			return true
		}
	}
	return w.attached[node]
}
