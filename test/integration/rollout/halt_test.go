package rollout_test

import (
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/cli"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simnode"
)

// retry runs the command, and returns its exit status and all that it printed.
func retry(pool string) (int, string) {
	GinkgoHelper()
	kubeconfig := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
	Expect(os.WriteFile(kubeconfig, cluster.Kubeconfig, 0o600)).To(Succeed())
	var out strings.Builder
	code := cli.Run(cluster.Ctx, []string{"retry", pool, "--kubeconfig", kubeconfig}, cli.Streams{Out: &out, Err: &out})
	return code, out.String()
}

func expectRetry() {
	GinkgoHelper()
	code, out := retry("worker")
	Expect(code).To(BeZero(), out)
	Expect(out).To(ContainSubstring("Pool worker will try rendered-worker-"))
}

// breakCanary returns a target that w1 has rolled back, and that any node would.
func breakCanary() string {
	GinkgoHelper()
	bad := change("bad", simnode.RollBack, all...)
	Eventually(status).Should(And(beHalted("w1"), HaveField("Slots", BeEmpty())))
	return bad
}

var _ = Describe("A rollback", func() {
	BeforeEach(startPool)

	It("halts the target, says why and what changed, and outlasts a restart and the node", func() {
		cluster.Change("worker", "edited")
		cluster.Change("worker", "removed")
		cluster.Change("worker", "same")
		cluster.AwaitUpdated("worker", 4)
		observer = cluster.Observe()

		cluster.Pause("worker", true)
		edit := fixture.MachineConfig("edited", "worker", fixture.File("/etc/edited", "otherwise"))
		Expect(cluster.Client.Patch(cluster.Ctx, edit, client.Merge)).To(Succeed())
		cluster.Delete(fixture.MachineConfig("removed", "worker"))
		bad := breakCanary()
		halted := beHalted(bad, "node w1", simnode.RollbackReason,
			"changed: bad (added), edited (edited), removed (removed). ", "Fix or delete", "machinist retry worker")
		Expect(status()).To(halted)
		Eventually(cluster.Events("worker")).Should(ContainElement("Halted"))

		manager.Stop()
		cluster.Delete(cluster.Node("w1"))
		cluster.StartManager()
		Eventually(status).Should(And(halted, HaveField("MachineCount", BeEquivalentTo(3))))
		cluster.UntilIdle(observer.Started).Should(ConsistOf("w1"))
	})

	It("is got over by fixing the config", func() {
		breakCanary()
		fix := fixture.MachineConfig("bad", "worker", fixture.File("/etc/bad", "fixed"))
		Expect(cluster.Client.Patch(cluster.Ctx, fix, client.Merge)).To(Succeed())
		awaitRecovery(4)
	})

	It("is got over by deleting the config, and still halts that target when it comes back", func() {
		bad := breakCanary()
		cluster.Revert("worker", "bad")
		Expect(awaitRecovery(4)).To(Equal(original))
		Expect(observer.Started()).To(HaveEach("w1"))

		observer = cluster.Observe()
		Expect(cluster.Change("worker", "bad")).To(Equal(bad))
		Eventually(status).Should(beHalted("w1", "bad (added)"))
		cluster.UntilIdle(observer.Started).Should(BeEmpty())

		for _, node := range all {
			cluster.Annotate(node, simnode.RollBack, "")
		}
		expectRetry()
		awaitRecovery(4)
	})

	It("turns back the holders that have not activated the target, and lets the others finish", func() {
		stopAt(machinistv1.PhaseConfirming, "w2", "w4")
		stopAt(machinistv1.PhaseApplying, "w3")
		bad := change("bad", simnode.RollBack, "w2")
		awaitPhase(machinistv1.PhaseConfirming, "w2", "w4")
		awaitPhase(machinistv1.PhaseApplying, "w3")

		proceed("w2")
		Eventually(holders).Should(ConsistOf("w4"))
		Expect(status()).To(beHalted("w2"))
		Expect(cluster.State("w3")()).To(And(BeDoneAt(original), HaveField("Cordoned", false)))
		proceed("w4")
		Eventually(cluster.State("w4")).Should(BeDoneAt(bad))

		cluster.Revert("worker", "bad")
		proceed("w3")
		awaitRecovery(4)
	})

	It("is tried again once for each retry, by a canary", func() {
		breakCanary()
		first := status().Canary.Halts[0].ID
		expectRetry()
		Eventually(status).Should(And(HaveField("Canary.Halts", ConsistOf(HaveField("ID", Not(Equal(first))))), HaveField("Slots", BeEmpty())))
		cluster.UntilIdle(cluster.State("w1")).Should(And(HaveField("Retry", first), HaveField("Declined()", true)))
		Expect(observer.Started()).To(ConsistOf("w1"))

		for _, node := range all {
			cluster.Annotate(node, simnode.RollBack, "")
		}
		expectRetry()
		awaitRecovery(4)
		Eventually(cluster.Events("worker")).Should(ContainElement("Retry"))
		Expect(manager.Errors()).To(BeEmpty())
	})

	It("stays forgiven while a pause and a restart keep the news from the nodes", func() {
		cluster.SetCanaries("worker", 0, 0)
		stopAt(machinistv1.PhaseConfirming, all...)
		change("bad", simnode.RollBack, all...)
		awaitPhase(machinistv1.PhaseConfirming, "w1", "w2", "w3")
		proceed(all...)
		awaitPhase(machinistv1.PhaseRolledBack, "w1", "w2", "w3")
		Eventually(status).Should(And(beHalted(), HaveField("Slots", BeEmpty())))

		cluster.Pause("worker", true)
		_, out := retry("worker")
		Expect(out).To(ContainSubstring("is paused"))
		Eventually(status).Should(HaveField("Canary.RetryApproved", HaveLen(3)))
		restartManager()
		for _, node := range all {
			cluster.Annotate(node, simnode.RollBack, "")
		}
		cluster.Pause("worker", false)
		awaitRecovery(4)
	})

	It("leaves its slot with a node that is unhealthy, which a retry reaches all the same", func() {
		cluster.SetMaxUnavailable("worker", "1")
		stopAt(machinistv1.PhaseConfirming, "w1")
		change("bad", simnode.RollBack, "w1")
		awaitPhase(machinistv1.PhaseConfirming, "w1")
		cluster.SetReady("w1", corev1.ConditionFalse)
		proceed("w1")
		Eventually(status).Should(beHalted("w1"))
		cluster.UntilIdle(holders).Should(ConsistOf("w1"))

		cluster.Annotate("w1", simnode.RollBack, "")
		expectRetry()
		Eventually(cluster.State("w1")).Should(HaveField("Retry", Not(BeEmpty())))
		cluster.SetReady("w1", corev1.ConditionTrue)
		awaitRecovery(4)
	})

	It("is what retry needs: it refuses a pool that has none, or does not exist", func() {
		for pool, saying := range map[string]string{"worker": "pool worker is not halted", "wroker": `no pool "wroker"; the pools are master, worker`} {
			code, out := retry(pool)
			Expect(code).To(Equal(1))
			Expect(out).To(ContainSubstring(saying))
		}
		Expect(cluster.Pool("worker").Annotations).To(BeEmpty())
	})
})

var _ = Describe("A deleted canary", func() {
	BeforeEach(startPool)

	It("halts the target if it was activating it, though the manager was down", func() {
		stopAt(machinistv1.PhaseRebooting, "w1")
		cluster.Change("worker", "one")
		Eventually(status).Should(HaveField("Canary.Canaries", ConsistOf(HaveField("Stage", mcfgv1.CanaryActivating))))
		manager.Stop()
		cluster.Delete(cluster.Node("w1"))
		cluster.StartManager()
		Eventually(status).Should(beHalted("w1", "was deleted", "one (added)"))
		cluster.UntilIdle(observer.Started).Should(ConsistOf("w1"))

		expectRetry()
		awaitRecovery(3)
	})

	It("is replaced if it was only being drained", func() {
		stopAt(machinistv1.PhaseDraining, "w1")
		cluster.Change("worker", "one")
		Eventually(cluster.State("w1")).Should(BeDrained())
		cluster.Delete(cluster.Node("w1"))
		awaitRecovery(3)
	})
})
