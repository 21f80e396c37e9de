package harness

import (
	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// RunPod puts a ready pod, labelled app=name, on a node. With no grace period it
// needs no kubelet to leave.
func (c *Cluster) RunPod(node, name string, edits ...func(*corev1.Pod)) *corev1.Pod {
	ginkgo.GinkgoHelper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name, Labels: map[string]string{"app": name}},
		Spec: corev1.PodSpec{
			NodeName: node, TerminationGracePeriodSeconds: new(int64(0)), Containers: []corev1.Container{{Name: "c", Image: "app"}},
		},
	}
	for _, edit := range edits {
		edit(pod)
	}
	c.Create(pod)
	pod.Status = corev1.PodStatus{
		Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
	}
	gomega.Expect(c.Client.Status().Update(c.Ctx, pod)).To(gomega.Succeed())
	return pod
}

// ProtectPods gives an app the PodDisruptionBudget app-budget, which allows no disruption.
func (c *Cluster) ProtectPods(app string, edits ...func(*policyv1.PodDisruptionBudget)) *policyv1.PodDisruptionBudget {
	ginkgo.GinkgoHelper()
	pdb := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: app + "-budget"},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}},
		},
		Status: policyv1.PodDisruptionBudgetStatus{ObservedGeneration: 1, CurrentHealthy: 1, DesiredHealthy: 1, ExpectedPods: 1},
	}
	for _, edit := range edits {
		edit(pdb)
	}
	status := pdb.Status
	c.Create(pdb)
	pdb.Status = status
	gomega.Expect(c.Client.Status().Update(c.Ctx, pdb)).To(gomega.Succeed())
	return pdb
}

// Pods returns the names of all pods.
func (c *Cluster) Pods() (names []string) {
	var list corev1.PodList
	gomega.Expect(c.Client.List(c.Ctx, &list)).To(gomega.Succeed())
	for _, pod := range list.Items {
		names = append(names, pod.Name)
	}
	return names
}
