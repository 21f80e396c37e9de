package observer

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinist-dev/machinist/test/fixture"
)

var _ = DescribeTable("A node counts as drained", func(drained bool, ready corev1.ConditionStatus, volumes []corev1.AttachedVolume, pods ...metav1.ObjectMeta) {
	w, n := newWorkloads(), &node{Node: fixture.Node("a")}
	for _, meta := range pods {
		w.podChanged(&corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{NodeName: "a"}}, false, n)
	}
	n.Status.VolumesAttached = volumes
	// The kubelet may be back by the time that the host acts.
	for _, status := range []corev1.ConditionStatus{ready, corev1.ConditionTrue} {
		n.Status.Conditions[0].Status = status
		w.nodeChanged(n.Node)
	}
	Expect(w.remainOn("a")).To(Equal(!drained))
},
	Entry("not with a terminating pod", false, corev1.ConditionTrue, nil, metav1.ObjectMeta{DeletionTimestamp: &metav1.Time{}}),
	Entry("with one and no kubelet", true, corev1.ConditionUnknown, nil, metav1.ObjectMeta{DeletionTimestamp: &metav1.Time{}}),
	Entry("not with no kubelet and a pod that was never evicted", false, corev1.ConditionUnknown, nil, metav1.ObjectMeta{}),
	Entry("with a pod that comes back", true, corev1.ConditionTrue, nil, metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{Controller: new(true)}}}),
	Entry("not with a volume", false, corev1.ConditionTrue, []corev1.AttachedVolume{{}}),
	Entry("with one and no kubelet", true, corev1.ConditionUnknown, []corev1.AttachedVolume{{}}),
)
