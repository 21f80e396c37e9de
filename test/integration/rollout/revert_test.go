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

var _ = Describe("A revert", func() {
	BeforeEach(startPool)

	DescribeTable("brings the canary back, and touches no other node", func(phase machinistv1.Phase) {
		stopAt(phase, "w1")
		cluster.Change("worker", "one")
		awaitPhase(phase, "w1")

		cluster.Revert("worker", "one")
		Eventually(cluster.State("w1")).Should(HaveField("Desired", original))
		proceed("w1")
		Expect(awaitRecovery(4)).To(Equal(original))
		Expect(observer.Started()).To(HaveEach("w1"))
	},
		Entry("while it drains", machinistv1.PhaseDraining),
		Entry("while it applies", machinistv1.PhaseApplying),
		Entry("while it reboots", machinistv1.PhaseRebooting),
		Entry("while it is on trial", machinistv1.PhaseConfirming),
	)

	It("of a finished rollout has a canary and a soak", func() {
		cluster.Change("worker", "one")
		cluster.AwaitUpdated("worker", 4)
		cluster.SetCanaries("worker", 1, time.Hour)
		observer = cluster.Observe()

		cluster.Revert("worker", "one")
		Eventually(status).Should(HaveNotice(mcfgv1.NoticeSoaking))
		Expect(observer.Started()).To(HaveLen(1))
		cluster.SetCanaries("worker", 1, 0)
		Expect(awaitRecovery(4)).To(Equal(original))
	})

	It("of an unfinished rollout waits for neither", func() {
		stopAt(machinistv1.PhaseDraining, "w3")
		target := cluster.Change("worker", "one")
		Eventually(cluster.State("w2")).Should(BeDoneAt(target))
		Eventually(cluster.State("w4")).Should(BeDoneAt(target))
		cluster.SetCanaries("worker", 1, time.Hour)

		cluster.Revert("worker", "one")
		proceed("w3")
		Expect(awaitRecovery(4)).To(Equal(original))
	})

	It("reaches nodes that turned unhealthy after their update, with no budget to spare", func() {
		cluster.SetMaxUnavailable("worker", "1")
		cluster.Change("worker", "one")
		cluster.AwaitUpdated("worker", 4)
		cluster.SetReady("w2", corev1.ConditionFalse)
		cluster.SetReady("w3", corev1.ConditionFalse)

		cluster.Revert("worker", "one")
		awaitPhase(machinistv1.PhaseConfirming, "w2", "w3")
		Expect(holders()).To(ConsistOf("w2", "w3"))
		cluster.SetReady("w2", corev1.ConditionTrue)
		cluster.SetReady("w3", corev1.ConditionTrue)
		awaitRecovery(4)
	})

	DescribeTable("or a fix reaches a canary that turned unhealthy in the soak", func(mend func(pool, name string) string, name string) {
		cluster.SetMaxUnavailable("worker", "1")
		cluster.SetCanaries("worker", 1, time.Hour)
		cluster.Change("worker", "one")
		Eventually(status).Should(HaveNotice(mcfgv1.NoticeSoaking))
		cluster.SetReady("w1", corev1.ConditionFalse)

		target := mend("worker", name)
		Eventually(cluster.State("w1")).Should(HaveField("Desired", target))
		cluster.SetReady("w1", corev1.ConditionTrue)
		cluster.SetCanaries("worker", 1, 0)
		awaitRecovery(4)
	},
		Entry("a revert", cluster.Revert, "one"),
		Entry("a fix", cluster.Change, "two"),
	)
})
