package rollout_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simnode"
)

var _ = Describe("A drain", func() {
	var original string
	w1 := cluster.State("w1")

	BeforeEach(func() {
		cluster.AddNodes("w", 2)
		cluster.StartStandIn(simnode.StandIn{})
		cluster.StartManager()
		original = cluster.AwaitUpdated("worker", 2)
	})

	It("evicts all but DaemonSet, static and manager pods, and waits until they are gone", func() {
		selector := map[string]string{"app": "agent"}
		agents := &appsv1.DaemonSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "agent"},
			Spec: appsv1.DaemonSetSpec{Selector: &metav1.LabelSelector{MatchLabels: selector}, Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: selector},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "app"}}},
			}},
		}
		cluster.Create(agents)
		managerLabels := map[string]string{"app.kubernetes.io/name": "machinist", "app.kubernetes.io/component": "manager"}
		cluster.RunPod("w1", "agent", func(p *corev1.Pod) {
			p.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(agents, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))}
		})
		cluster.RunPod("w1", "static", func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "x"} })
		cluster.RunPod("w1", "manager", func(p *corev1.Pod) { p.Namespace, p.Labels = fixture.Namespace, managerLabels })
		cluster.RunPod("w1", "lookalike", func(p *corev1.Pod) { p.Labels = managerLabels })
		cluster.RunPod("w1", "bare")
		slow := cluster.RunPod("w1", "slow", func(p *corev1.Pod) { p.Spec.TerminationGracePeriodSeconds = new(int64(600)) })

		cluster.Change("worker", "one")
		Eventually(cluster.Pods).Should(ConsistOf("agent", "static", "manager", "slow"))
		cluster.UntilIdle(w1).ShouldNot(BeDrained())

		Expect(cluster.Client.Delete(cluster.Ctx, slow, client.GracePeriodSeconds(0))).To(Succeed())
		cluster.AwaitUpdated("worker", 2)
		Expect(cluster.Pods()).To(ConsistOf("agent", "static", "manager"))
	})

	When("a PodDisruptionBudget blocks it", func() {
		var pdb *policyv1.PodDisruptionBudget

		BeforeEach(func() {
			cluster.RunPod("w1", "db")
			pdb = cluster.ProtectPods("db")
			cluster.Change("worker", "one")
			Eventually(cluster.Status("worker")).Should(HaveNotice(mcfgv1.NoticeDrainBlocked, "w1", "default/db", "db-budget"))
		})

		It("has an event for its end, as it was slow", func() {
			cluster.EditDrainStatus("w1", func(d *protocol.DrainStatus) { d.DrainStarted = time.Now().Add(-time.Minute).UTC() })
			cluster.Delete(pdb)
			cluster.AwaitUpdated("worker", 2)
			Eventually(cluster.Events("w1")).Should(ContainElement("Drained"))
		})

		It("names the pod and the budget, and goes on when the budget allows", func() {
			Expect(w1()).NotTo(BeDrained())
			Expect(cluster.Pods()).To(ConsistOf("db"))
			Eventually(cluster.Events("w1")).Should(ContainElement("DrainBlocked"))

			cluster.Delete(pdb)
			cluster.AwaitUpdated("worker", 2)
			Expect(cluster.Pods()).To(BeEmpty())
			Expect(cluster.Status("worker")().Notices).To(BeEmpty())
		})

		It("is cancelled by a revert", func() {
			cluster.Revert("worker", "one")
			Expect(cluster.AwaitUpdated("worker", 2)).To(Equal(original))
			Expect(w1()).To(And(HaveField("Cordoned", false), HaveField("DrainBlocked", "")))
			Expect(cluster.Pods()).To(ConsistOf("db"))
		})

		It("is cancelled by a new target while the pool is paused", func() {
			cluster.Pause("worker", true)
			cluster.Change("worker", "two")
			Eventually(cluster.Status("worker")).Should(HaveCondition(mcfgv1.PoolUpdating, false))
			Expect(w1()).To(And(BeDoneAt(original), HaveField("Cordoned", false)))
		})

		It("does not chase a pod that tolerates the cordon and came after it", func() {
			started := cluster.State("w1")().DrainStarted
			Expect(started).NotTo(BeZero())
			Eventually(time.Now).Should(BeTemporally(">", started.Add(time.Second)))
			cluster.RunPod("w1", "tolerant", func(p *corev1.Pod) { p.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}} })

			cluster.Delete(pdb)
			cluster.AwaitUpdated("worker", 2)
			Expect(cluster.Pods()).To(ConsistOf("tolerant"))
		})
	})

	It("is done again if someone uncordons the node", func() {
		cluster.Annotate("w1", simnode.Stall, "true")
		cluster.Change("worker", "one")
		Eventually(w1).Should(BeDrained())
		cluster.Annotate("w1", simnode.Silent, "true")
		cluster.RunPod("w1", "latecomer")
		cluster.ProtectPods("latecomer")

		cluster.Cordon("w1", false)
		Eventually(w1).Should(And(HaveField("Cordoned", true), HaveField("DrainBlocked", ContainSubstring("latecomer"))))
		Expect(w1()).NotTo(BeDrained())
	})

	It("leaves a cordon that it found, which does not keep the slot held", func() {
		cluster.Annotate("w1", simnode.Silent, "true")
		target := cluster.Change("worker", "one")
		Eventually(w1).Should(HaveField("Desired", target))
		cluster.Cordon("w1", true)
		cluster.Annotate("w1", simnode.Silent, "")

		Eventually(w1).Should(BeDoneAt(target))
		Eventually(cluster.Status("worker")).Should(And(HaveField("Slots", BeEmpty()), HaveNotice(mcfgv1.NoticeCordoned, "w1")))
		Expect(w1().Cordoned).To(BeTrue())
		Expect(cluster.State("w2")()).To(BeDoneAt(original))
	})

	It("leaves nothing behind when it is cancelled under someone else's cordon", func() {
		cluster.Change("worker", "one")
		cluster.AwaitUpdated("worker", 2)
		cluster.RunPod("w1", "db")
		cluster.ProtectPods("db")
		cluster.Annotate("w1", simnode.Silent, "true")
		target := cluster.Change("worker", "two")
		Eventually(w1).Should(HaveField("Desired", target))
		cluster.Cordon("w1", true)
		cluster.Annotate("w1", simnode.Silent, "")
		Eventually(w1).Should(HaveField("DrainBlocked", Not(BeEmpty())))

		cluster.Revert("worker", "two")
		Eventually(cluster.Holders("worker")).Should(BeEmpty())
		Expect(w1()).To(And(HaveField("Cordoned", true), HaveField("Draining()", false), HaveField("DrainBlocked", "")))
	})

	It("does not begin if another node has failed since the admission", func() {
		cluster.Annotate("w1", simnode.Silent, "true")
		target := cluster.Change("worker", "one")
		Eventually(w1).Should(HaveField("Desired", target))
		cluster.SetReady("w2", corev1.ConditionFalse)
		Eventually(cluster.Status("worker")).Should(HaveNotice(mcfgv1.NoticeNotReady, "w2"))

		cluster.Annotate("w1", simnode.Silent, "")
		Eventually(w1).Should(HaveField("Drain", BeEquivalentTo("drain-"+target)))
		cluster.UntilIdle(w1).Should(And(HaveField("Cordoned", false), HaveField("Current", original)))
		cluster.SetReady("w2", corev1.ConditionTrue)
		cluster.AwaitUpdated("worker", 2)
	})

	It("is refused to a node that holds no slot", func() {
		cluster.RunPod("w1", "app")
		cluster.EditNode("w1", func(n *corev1.Node) {
			n.Labels[corev1.LabelOSStable] = "windows" // In no pool.
			n.Annotations[simnode.Silent] = "true"
			n.Annotations[mcfgv1.DesiredDrainAnnotation] = "drain-" + original
		})
		cluster.UntilIdle(w1).Should(HaveField("Cordoned", false))
		Expect(cluster.Pods()).To(ConsistOf("app"))
	})

	It("evicts nothing in a cluster of one node, and says so", func() {
		cluster.Delete(cluster.Node("w2"))
		cluster.AwaitUpdated("worker", 1)
		cluster.RunPod("w1", "db")
		cluster.ProtectPods("db")

		cluster.Change("worker", "one")
		cluster.AwaitUpdated("worker", 1)
		Expect(cluster.Pods()).To(ConsistOf("db"))
		Eventually(cluster.Events("w1")).Should(ContainElement("DrainSkipped"))
	})
})
