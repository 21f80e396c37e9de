package rollout_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simnode"
)

var _ = It("A bare Done on a ready node confirms a canary", func() {
	cluster.AddNodes("w", len(all))
	cluster.StartStandIn(simnode.StandIn{})
	cluster.StartManager()
	cluster.AwaitUpdated("worker", 4)
	cluster.SetMaxUnavailable("worker", "3")
	for _, node := range all {
		cluster.Annotate(node, simnode.Stall, "true")
	}
	cluster.Change("worker", "one")
	Eventually(cluster.State("w1")).Should(BeDrained())
	Expect(holders()).To(ConsistOf("w1"))

	cluster.Annotate("w1", simnode.Stall, "")
	Eventually(holders).Should(ConsistOf("w2", "w3", "w4"))
})

var _ = Describe("A new target", func() {
	BeforeEach(startPool)

	It("goes to one canary, also across a restart, and then gets the whole budget", func() {
		stopAt(machinistv1.PhaseConfirming, all...)
		cluster.Change("worker", "one")
		awaitPhase(machinistv1.PhaseConfirming, "w1")
		Expect(status()).To(And(HaveNotice(mcfgv1.NoticeCanary, "w1"), HaveCondition(mcfgv1.PoolUpdating, true, "Canary")))
		restartManager()
		cluster.UntilIdle(observer.Started).Should(ConsistOf("w1"))

		proceed("w1")
		Eventually(holders).Should(ConsistOf("w2", "w3", "w4"))
		proceed(all...)
		awaitRecovery(4)
		Eventually(cluster.Events("worker")).Should(ContainElement("CanaryProved"))
		Expect(manager.Errors()).To(BeEmpty())
	})

	It("gets another canary in place of one that matched it", func() {
		stopAt(machinistv1.PhaseConfirming, all...)
		target := change("one", simnode.Match, "w1")
		awaitPhase(machinistv1.PhaseConfirming, "w2")
		Expect(cluster.State("w1")()).To(BeDoneAt(target))
		cluster.UntilIdle(observer.Started).Should(ConsistOf("w1", "w2"))
	})

	It("is reached if every node matches it", func() {
		cluster.SetCanaries("worker", 2, time.Hour)
		change("one", simnode.Match, all...)
		awaitRecovery(4)
	})

	It("is reached with more canaries than the pool or its budget has room for", func() {
		cluster.SetCanaries("worker", 9, 0)
		cluster.SetMaxUnavailable("worker", "2")
		target := cluster.Change("worker", "one")
		awaitRecovery(4)
		Expect(observer.MostOut()).To(BeNumerically("<=", 2))
		Expect(status().Canary).To(And(HaveField("Verified", HaveExactElements(target, original)), HaveField("Trying", ""), HaveField("Canaries", BeEmpty())))
	})

	It("goes on when the soak ends, with no event to say so", func() {
		cluster.SetCanaries("worker", 1, 2*time.Second)
		cluster.Change("worker", "one")
		awaitRecovery(4)
	})

	It("is held by a canary that turns unhealthy in the soak, which then starts over", func() {
		cluster.SetCanaries("worker", 1, time.Hour)
		cluster.Change("worker", "one")
		Eventually(status).Should(HaveNotice(mcfgv1.NoticeSoaking, "w1", "spec.soak"))

		cluster.SetReady("w1", corev1.ConditionFalse)
		Eventually(status).Should(And(HaveNotice(mcfgv1.NoticeCanaryUnhealthy, "w1"), HaveField("Canary.SoakingSince", BeNil())))
		cluster.SetCanaries("worker", 1, 0)
		cluster.UntilIdle(observer.Started).Should(ConsistOf("w1"))

		cluster.SetReady("w1", corev1.ConditionTrue)
		awaitRecovery(4)
	})

	It("is not proved on the word of a cache that has not seen the canary fail", func() {
		cluster.SetCanaries("worker", 1, time.Hour)
		cluster.Change("worker", "one")
		Eventually(status).Should(HaveNotice(mcfgv1.NoticeSoaking))
		// Under a pause no order follows that would call for a fresh view anyway.
		cluster.Pause("worker", true)
		DeferCleanup(manager.HoldWatch("nodes"))
		cluster.SetReady("w1", corev1.ConditionFalse)
		cluster.SetCanaries("worker", 1, 0)

		Eventually(status).Should(HaveNotice(mcfgv1.NoticeCanaryUnhealthy))
		Expect(status().Canary.Verified).To(ConsistOf(original))
	})

	It("gets another canary in place of one that leaves the pool", func() {
		cluster.Create(fixture.Pool("infra"))
		cluster.SetCanaries("worker", 1, time.Hour)
		cluster.Change("worker", "one")
		Eventually(status).Should(HaveNotice(mcfgv1.NoticeSoaking, "w1"))

		cluster.EditNode("w1", func(n *corev1.Node) { n.Labels[fixture.RoleLabel("infra")] = "" })
		Eventually(status).Should(And(HaveNotice(mcfgv1.NoticeSoaking, "w2"), HaveCondition(mcfgv1.PoolDegraded, false)))
	})

	It("takes one slot holder for its canary, and has the others called back", func() {
		stopAt(machinistv1.PhaseRebooting, "w2", "w3", "w4")
		cluster.Change("worker", "one")
		awaitPhase(machinistv1.PhaseRebooting, "w2", "w3", "w4")

		second := cluster.Change("worker", "two")
		Eventually(holders).Should(ConsistOf("w2"))
		Expect(cluster.State("w2")().Desired).To(Equal(second))
		Expect(cluster.State("w3")()).To(And(BeDoneAt(original), HaveField("Cordoned", false)))
		proceed(all...)
		awaitRecovery(4)
	})

	It("waits for a canary that never comes back", func() {
		stopAt(machinistv1.PhaseRebooting, "w1")
		cluster.Change("worker", "one")
		awaitPhase(machinistv1.PhaseRebooting, "w1")
		cluster.SetReady("w1", corev1.ConditionUnknown)
		Eventually(status).Should(And(HaveNotice(mcfgv1.NoticeNotReady, "w1"), HaveNotice(mcfgv1.NoticeCanary, "w1")))
		cluster.UntilIdle(holders).Should(ConsistOf("w1"))
	})
})
