package evict

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const (
	// overdue is how long past its grace period a pod may take to go.
	overdue = time.Minute
	// pinnedEvictions is for how long new pods that name the node, and have no controller,
	// are evicted. If they keep coming after that, something is replacing them.
	pinnedEvictions = 30 * time.Second
)

// Drain describes the drain of one node.
type Drain struct {
	Node *corev1.Node
	// EvictFrom is when evictions began.
	EvictFrom time.Time
	// WaitFor select the pods that must finish by themselves.
	WaitFor []labels.Selector
	// OnlyWait leaves all other pods where they are.
	OnlyWait bool
}

// treatment is what a drain does about a pod.
type treatment string

const (
	// ignore is for the pods that no drain moves.
	ignore treatment = "ignore"
	// leaveReturned is for a pod whose eviction would only bring another.
	leaveReturned treatment = "leave, as it came back"
	// leaveStuck is for a terminating pod that its node is unable to remove.
	leaveStuck       treatment = "leave, as it is stuck"
	awaitCompletion  treatment = "await completion"
	awaitTermination treatment = "await termination"
	evict            treatment = "evict"
)

// treat decides as kubectl drain --force --ignore-daemonsets --delete-emptydir-data
// does, except where that would never end.
func (d Drain) treat(pod *corev1.Pod, now time.Time) treatment {
	mustFinish := slices.ContainsFunc(d.WaitFor, func(selector labels.Selector) bool { return selects(selector, pod) })
	switch {
	case belongsToNode(pod), mustFinish && finished(pod), !mustFinish && d.OnlyWait:
		return ignore
	case isOverdue(pod, now) && readiness(d.Node) != corev1.ConditionTrue:
		// The kubelet is gone, or cannot reach its runtime. Had it been able to, it would
		// have killed the pod by now, so a reboot takes nothing from it.
		return leaveStuck
	case mustFinish:
		return awaitCompletion
	case d.returned(pod):
		return leaveReturned
	case pod.DeletionTimestamp != nil:
		return awaitTermination
	default:
		return evict
	}
}

// isOverdue relies on deletionTimestamp being the end of the grace period.
func isOverdue(pod *corev1.Pod, now time.Time) bool {
	return pod.DeletionTimestamp != nil && now.Sub(pod.DeletionTimestamp.Time) > overdue
}

// readiness is Unknown once the control plane has stopped hearing from the kubelet.
func readiness(node *corev1.Node) corev1.ConditionStatus {
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			return c.Status
		}
	}
	return corev1.ConditionUnknown
}

// returned reports whether a pod came during the drain in a way that no cordon prevents. That
// excludes a pod that a scheduler placed before it saw the cordon, or while the cordon was lifted.
func (d Drain) returned(pod *corev1.Pod) bool {
	after := pod.CreationTimestamp.Sub(d.EvictFrom)
	switch {
	case after <= 0:
		return false
	case toleratesCordon(pod):
		return true
	default:
		return pinned(pod) && (metav1.GetControllerOf(pod) != nil || after > pinnedEvictions)
	}
}

func toleratesCordon(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		key := t.Key == corev1.TaintNodeUnschedulable || (t.Key == "" && t.Operator == corev1.TolerationOpExists)
		return key && (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
	})
}

// pinned reports whether a pod was created with its spec.nodeName. Its creator then
// manages that field, whereas a scheduler's binding leaves it with no manager.
func pinned(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		var fields struct {
			Spec struct {
				NodeName *struct{} `json:"f:nodeName"`
			} `json:"f:spec"`
		}
		return entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) == nil && fields.Spec.NodeName != nil
	})
}

// terminating says what a pod that has been deleted still waits for. It gives times and
// no durations, as each change of the text is a write to the Node.
func terminating(pod *corev1.Pod, now time.Time) string {
	var finalizers string
	if len(pod.Finalizers) > 0 {
		finalizers = " (finalizers: " + strings.Join(pod.Finalizers, ", ") + ")"
	}
	if isOverdue(pod, now) {
		return nameOf(pod) + " is still terminating after its grace period; check its finalizers and the kubelet" + finalizers
	}
	return nameOf(pod) + " to terminate, with a grace period until " + pod.DeletionTimestamp.UTC().Format(time.RFC3339) + finalizers
}
