package rollout_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	. "github.com/machinist-dev/machinist/test/integration/harness"
)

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
		Eventually(holders).Should(ConsistOf("w2", "w3"))
		proceed("w2", "w3")
		target := awaitRecovery()
		Expect(status().Canary).To(And(HaveField("Verified", HaveExactElements(target, original)), HaveField("Trying", ""), HaveField("Canaries", BeEmpty())))
		Eventually(cluster.Events("worker")).Should(ContainElement("CanaryProved"))
		Expect(manager.Errors()).To(BeEmpty())
	})

	It("is not verified from a cache that has not seen the canary fail, and goes on after a new soak", func() {
		cluster.SetCanaries("worker", 1, time.Hour)
		cluster.Change("worker", "one")
		Eventually(status).Should(HaveNotice(mcfgv1.NoticeSoaking, "w1", "spec.soak"))
		// Under a pause no order follows, for which the manager would read the API server anyway.
		cluster.Pause("worker", true)
		release := manager.HoldWatch("nodes")
		cluster.SetReady("w1", corev1.ConditionFalse)
		cluster.SetCanaries("worker", 1, 0)
		Eventually(status).Should(And(HaveNotice(mcfgv1.NoticeCanaryUnhealthy, "w1"), HaveField("Canary.SoakingSince", BeNil())))
		Expect(status().Canary.Verified).To(ConsistOf(original))

		By("letting a soak end, which causes no event")
		release()
		cluster.SetCanaries("worker", 1, time.Second)
		cluster.Pause("worker", false)
		cluster.UntilIdle(observer.Started).Should(ConsistOf("w1"))
		cluster.SetReady("w1", corev1.ConditionTrue)
		awaitRecovery()
	})

	It("is reverted on a canary that is rebooting, and touches no other node", func() {
		stopAt(machinistv1.PhaseRebooting, "w1")
		cluster.Change("worker", "one")
		awaitPhase(machinistv1.PhaseRebooting, "w1")
		cluster.SetReady("w1", corev1.ConditionUnknown)
		Eventually(status).Should(And(HaveNotice(mcfgv1.NoticeNotReady, "w1"), HaveNotice(mcfgv1.NoticeCanary, "w1")))

		cluster.Revert("worker", "one")
		Eventually(cluster.State("w1")).Should(HaveField("Desired", original))
		proceed("w1")
		cluster.SetReady("w1", corev1.ConditionTrue)
		Expect(awaitRecovery()).To(Equal(original))
		Expect(observer.Started()).To(HaveEach("w1"))
	})
})
