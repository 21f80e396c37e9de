package rollout_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"

	"github.com/machinist-dev/machinist/internal/kube/evict"
	"github.com/machinist-dev/machinist/test/fixture"
)

var _ = Describe("A drain forecast", func() {
	type budget = policyv1.PodDisruptionBudget
	ready := corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	unready := corev1.PodStatus{Phase: corev1.PodRunning}
	full := func(*budget) {}
	roomy := func(b *budget) { b.Status.DisruptionsAllowed = 1 }
	broken := func(b *budget) { b.Status.CurrentHealthy = 0 }

	DescribeTable("predicts what the Eviction API does", func(status corev1.PodStatus, blocked bool, budgets ...func(*budget)) {
		pod := cluster.RunPod("w1", "db")
		pod.Status = status
		Expect(cluster.Client.Status().Update(cluster.Ctx, pod)).To(Succeed())
		for _, edit := range budgets {
			cluster.ProtectPods("db", edit)
		}

		all, err := evict.ReadBudgets(cluster.Ctx, cluster.Client)
		Expect(err).NotTo(HaveOccurred())
		forecast, err := all.Forecast(cluster.Ctx, cluster.Client, "w1", nil)
		Expect(err).NotTo(HaveOccurred())
		drain := evict.Drain{Node: fixture.Node("w1"), EvictFrom: time.Now()}
		result, err := evict.Evictor{Client: kubernetes.NewForConfigOrDie(cluster.Config)}.Evict(cluster.Ctx, drain, time.Now())
		Expect(err).NotTo(HaveOccurred())
		if blocked {
			Expect(forecast).To(ConsistOf(And(HaveField("Namespace", "default"), HaveField("Pod", "db"), HaveField("Budgets", ContainElement("db-budget")))))
			Expect(result.Blocked).To(ConsistOf(And(ContainSubstring("default/db"), ContainSubstring("db-budget"))))
		} else {
			Expect(forecast).To(BeEmpty())
			Expect([][]string{result.Blocked, cluster.Pods()}).To(HaveEach(BeEmpty()))
		}
	},
		Entry("with no budget", ready, false),
		Entry("under a budget with room", ready, false, roomy),
		Entry("under a budget with no room", ready, true, full),
		Entry("under a budget for all pods", ready, true, func(b *budget) { b.Spec.Selector = &metav1.LabelSelector{} }),
		Entry("under a budget for none", ready, false, func(b *budget) { b.Spec.Selector = nil }),
		Entry("under a budget whose status is out of date", ready, true, func(b *budget) { roomy(b); b.Status.ObservedGeneration = 0 }),
		Entry("under two budgets with room", ready, true, roomy, func(b *budget) { roomy(b); b.Name = "other" }),
		Entry("to a pending pod", corev1.PodStatus{Phase: corev1.PodPending}, false, full),
		Entry("to a finished pod", corev1.PodStatus{Phase: corev1.PodFailed}, false, full),
		Entry("to an unready pod of a healthy app", unready, false, full),
		Entry("to an unready pod of a broken app", unready, true, broken),
		Entry("to an unready pod that may always go", unready, false, func(b *budget) {
			broken(b)
			b.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
		}),
	)

	It("waits only for running pods of the node that a drain would move", func() {
		cluster.RunPod("w1", "training")
		cluster.RunPod("w2", "elsewhere")
		finish(cluster.RunPod("w1", "trained"))
		cluster.RunPod("w1", "static", func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "x"} })
		cluster.RunPod("w1", "agent", func(p *corev1.Pod) {
			p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "agent", UID: "1", Controller: new(true)}}
		})
		Expect(evict.Budgets{}.Forecast(cluster.Ctx, cluster.Client, "w1", labels.Everything())).
			To(ConsistOf(evict.Obstacle{Node: "w1", Namespace: "default", Pod: "training"}))
	})
})
