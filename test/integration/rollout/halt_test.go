package rollout_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/cli"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simnode"
)

// retry runs the command, and returns its exit status and all that it printed.
func retry(pool string) (int, string) {
	GinkgoHelper()
	var out strings.Builder
	code := cli.Run(cluster.Ctx, []string{"retry", pool, "--kubeconfig", cluster.KubeconfigFile()}, cli.Streams{Out: &out, Err: &out})
	return code, out.String()
}

func expectRetry() {
	GinkgoHelper()
	code, out := retry("worker")
	Expect(code).To(BeZero(), out)
	Expect(out).To(ContainSubstring("Pool worker will try rendered-worker-"))
}

// breakCanary returns a target that w1 has rolled back.
func breakCanary() string {
	GinkgoHelper()
	bad := change("bad", simnode.RollBack, "w1")
	Eventually(status).Should(And(beHalted("w1"), HaveField("Slots", BeEmpty())))
	return bad
}

var _ = Describe("A rollback", func() {
	It("halts the target, says why and what changed, and outlasts a restart and the node until the config is fixed", func() {
		for _, name := range []string{"edited", "removed", "same"} {
			cluster.Create(fixture.MachineConfig(name, "worker", fixture.File("/etc/"+name, name)))
		}
		startPool()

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
		Eventually(status).Should(And(halted, HaveField("MachineCount", BeEquivalentTo(2))))
		cluster.UntilIdle(observer.Started).Should(ConsistOf("w1"))

		fix := fixture.MachineConfig("bad", "worker", fixture.File("/etc/bad", "fixed"))
		Expect(cluster.Client.Patch(cluster.Ctx, fix, client.Merge)).To(Succeed())
		cluster.AwaitUpdated("worker", 2)
		Expect(status()).To(And(HaveCondition(mcfgv1.PoolDegraded, false), HaveField("Notices", BeEmpty())))
	})

	It("is cleared by deleting the config, and still halts that target when it comes back", func() {
		startPool()
		bad := breakCanary()
		cluster.Revert("worker", "bad")
		Expect(awaitRecovery()).To(Equal(original))
		Expect(observer.Started()).To(HaveEach("w1"))

		observer = cluster.Observe()
		Expect(cluster.Change("worker", "bad")).To(Equal(bad))
		Eventually(status).Should(beHalted("w1", "bad (added)"))
		cluster.UntilIdle(observer.Started).Should(BeEmpty())

		cluster.Annotate("w1", simnode.RollBack, "")
		expectRetry()
		awaitRecovery()
	})

	It("is tried again once for each retry, by a canary, also after a pause and a restart", func() {
		startPool()
		for pool, saying := range map[string]string{"worker": "pool worker is not halted", "wroker": `no pool "wroker"; the pools are master, worker`} {
			code, out := retry(pool)
			Expect(code).To(Equal(1))
			Expect(out).To(ContainSubstring(saying))
		}
		Expect(cluster.Pool("worker").Annotations).To(BeEmpty())

		breakCanary()
		first := status().Canary.Halts[0].ID
		expectRetry()
		Eventually(status).Should(And(HaveField("Canary.Halts", ConsistOf(HaveField("ID", Not(Equal(first))))), HaveField("Slots", BeEmpty())))
		cluster.UntilIdle(cluster.State("w1")).Should(And(HaveField("Retry", first), HaveField("Declined()", true)))
		Expect(observer.Started()).To(ConsistOf("w1"))
		Eventually(cluster.Events("worker")).Should(ContainElement("Retry"))
		Expect(manager.Errors()).To(BeEmpty())

		cluster.Pause("worker", true)
		_, out := retry("worker")
		Expect(out).To(ContainSubstring("is paused"))
		Eventually(status).Should(HaveField("Canary.RetryApproved", HaveLen(1)))
		restartManager()
		cluster.Annotate("w1", simnode.RollBack, "")
		cluster.Pause("worker", false)
		awaitRecovery()
	})
})
