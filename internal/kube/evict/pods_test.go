package evict

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

var _ = Describe("A drain that began an hour ago", func() {
	type edit = func(*Drain, *corev1.Pod)
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	began := now.Add(-time.Hour)

	ready := func(status corev1.ConditionStatus) edit {
		return func(d *Drain, _ *corev1.Pod) { d.Node = nodeThatIs(status) }
	}
	created := func(after time.Duration) edit {
		return func(_ *Drain, p *corev1.Pod) { p.CreationTimestamp = metav1.NewTime(began.Add(after)) }
	}
	pastGrace := func(by time.Duration) edit {
		return func(_ *Drain, p *corev1.Pod) { p.DeletionTimestamp = new(metav1.NewTime(now.Add(-by))) }
	}
	ownedBy := func(kind string) edit {
		return func(_ *Drain, p *corev1.Pod) {
			p.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Controller: new(true)}}
		}
	}
	managing := func(fields string) edit {
		return func(_ *Drain, p *corev1.Pod) {
			p.ManagedFields = []metav1.ManagedFieldsEntry{{FieldsV1: metav1.NewFieldsV1(fields)}}
		}
	}
	pin, scheduled := managing(`{"f:spec":{"f:nodeName":{}}}`), managing(`{"f:spec":{"f:containers":{}}}`)
	tolerant := func(_ *Drain, p *corev1.Pod) {
		p.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	mustFinish := func(d *Drain, _ *corev1.Pod) { d.WaitFor = []labels.Selector{labels.Everything()} }
	gone := ready(corev1.ConditionUnknown)
	prepare := func(edits ...edit) (Drain, *corev1.Pod) {
		d := Drain{Node: nodeThatIs(corev1.ConditionTrue), EvictFrom: began}
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "b", CreationTimestamp: metav1.NewTime(began.Add(-time.Hour))}}
		for _, apply := range edits {
			apply(&d, pod)
		}
		return d, pod
	}

	DescribeTable("decides on a pod", func(want treatment, edits ...edit) {
		d, pod := prepare(edits...)
		Expect(d.treat(pod, now)).To(Equal(want))
	},
		Entry("that is ordinary", evict),
		Entry("of a DaemonSet", ignore, ownedBy("DaemonSet")),
		Entry("that is overdue on a Ready node", awaitTermination, pastGrace(time.Hour)),

		Entry("with no kubelet, not yet evicted", evict, gone),
		Entry("with no kubelet, within its grace period", awaitTermination, gone, pastGrace(-time.Hour)),
		Entry("with no kubelet, just past its grace period", awaitTermination, gone, pastGrace(59*time.Second)),
		Entry("with no kubelet, well past its grace period", leaveStuck, gone, pastGrace(61*time.Second)),
		Entry("with no runtime, well past its grace period", leaveStuck, ready(corev1.ConditionFalse), pastGrace(61*time.Second)),
		Entry("with no kubelet, that must finish", awaitCompletion, gone, mustFinish),
		Entry("with no kubelet, that had to finish and was deleted", leaveStuck, gone, mustFinish, pastGrace(time.Hour)),

		Entry("that tolerates the cordon and was there before", evict, tolerant),
		Entry("that tolerates the cordon and came after it", leaveReturned, tolerant, created(time.Second)),
		Entry("that is pinned and was there before", evict, pin, ownedBy("ReplicaSet")),
		Entry("that is pinned and was replaced by its controller", leaveReturned, pin, ownedBy("ReplicaSet"), created(time.Second)),
		Entry("that is pinned, has no controller and came early on", evict, pin, created(30*time.Second)),
		Entry("that is pinned, has no controller and still comes", leaveReturned, pin, created(31*time.Second)),
		Entry("that a scheduler placed after the cordon", evict, scheduled, ownedBy("ReplicaSet"), created(time.Minute)),
		Entry("that came back and must finish", awaitCompletion, tolerant, created(time.Minute), mustFinish),
	)

	It("names a terminating pod's grace period and finalizers, as a blocker once it is overdue", func() {
		d, pod := prepare(pastGrace(-time.Hour))
		pod.Finalizers = []string{"example.com/backup"}
		result, _ := Evictor{}.classify(d, []corev1.Pod{*pod}, now)
		Expect(result).To(Equal(Result{Terminating: []string{
			"pod a/b to terminate, with a grace period until 2026-01-01T13:00:00Z (finalizers: example.com/backup)",
		}}))
		result, _ = Evictor{}.classify(d, []corev1.Pod{*pod}, now.Add(2*time.Hour))
		Expect(result.Terminating).To(BeEmpty())
		Expect(result.Blocked).To(ConsistOf(And(ContainSubstring("pod a/b"), ContainSubstring("example.com/backup"))))
	})

	DescribeTable("is over, and does not wait for the volumes of a pod", func(edits ...edit) {
		d, pod := prepare(edits...)
		result, toEvict := Evictor{}.classify(d, []corev1.Pod{*pod}, now)
		Expect(toEvict).To(BeEmpty())
		Expect(result).To(And(HaveField("Empty()", true), HaveField("Staying", ConsistOf(pod))))
	},
		Entry("of a DaemonSet", ownedBy("DaemonSet")),
		Entry("that came back", tolerant, created(time.Second)),
		Entry("that is stuck", ready(corev1.ConditionFalse), pastGrace(time.Hour)),
	)
})

func nodeThatIs(ready corev1.ConditionStatus) *corev1.Node {
	return &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}}}
}
