package rollout_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/protocol"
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

	When("a PodDisruptionBudget blocks it", func() {
		var pdb *policyv1.PodDisruptionBudget

		BeforeEach(func() {
			bind(cluster.RunPod("", "db"))
			pdb = cluster.ProtectPods("db")
			cluster.Change("worker", "one")
			Eventually(cluster.Status("worker")).Should(HaveNotice(mcfgv1.NoticeDrainBlocked, "w1", "default/db", "db-budget"))
		})

		It("names the pod and the budget, goes on when the budget allows, and has an event for its slow end", func() {
			Expect(w1()).NotTo(BeDrained())
			Expect(cluster.Pods()).To(ConsistOf("db"))
			Eventually(cluster.Events("w1")).Should(ContainElement("DrainBlocked"))

			cluster.EditDrainStatus("w1", func(d *protocol.DrainStatus) { d.DrainStarted = time.Now().Add(-time.Minute).UTC() })
			cluster.Delete(pdb)
			cluster.AwaitUpdated("worker", 2)
			Eventually(cluster.Events("w1")).Should(ContainElement("Drained"))
			Expect(cluster.Pods()).To(BeEmpty())
			Expect(cluster.Status("worker")().Notices).To(BeEmpty())
		})

		It("is cancelled by a revert", func() {
			cluster.Revert("worker", "one")
			Expect(cluster.AwaitUpdated("worker", 2)).To(Equal(original))
			Expect(w1()).To(And(HaveField("Cordoned", false), HaveField("DrainBlocked", "")))
			Expect(cluster.Pods()).To(ConsistOf("db"))
		})
	})

	It("does not begin if another node has failed since it got its slot", func() {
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
})
