package rollout_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simnode"
)

var _ = Describe("A Reboot request", func() {
	var original string

	BeforeEach(func() { _, original = startWorkers(2, simnode.StandIn{Trials: true}) })

	It("waits for a Drain, and then shares one reboot with another and with a pending config", func() {
		ask("flash", "w2")
		Eventually(statusOf("flash")).Should(beIn(ready))
		target := cluster.Change("worker", "one")
		ask("driver", "w2", reboot)
		ask("sriov", "w2", reboot)
		Eventually(statusOf("sriov")).Should(waitFor("NodeInUse", "flash"))
		cluster.UntilIdle(boots("w2")).Should(BeEmpty())

		release("flash")
		Eventually(statusOf("driver")).Should(beIn(completed))
		Expect(cluster.State("w2")()).To(And(BeDoneAt(target), beFree()))
		Expect(cluster.Holders("worker")()).NotTo(ContainElement("w2"))
		Eventually(statusOf("sriov")).Should(beIn(completed))
		cluster.AwaitUpdated("worker", 2)
		Expect(boots("w2")()).To(Equal("1"))
	})

	It("goes on under a pause without the config, and never runs again", func() {
		cluster.Pause("worker", true)
		cluster.Change("worker", "one")
		cluster.Annotate("w1", simnode.StopAt, string(machinistv1.PhaseRebooting))
		ask("own", "w2", reboot, func(spec *machinistv1.NodeMaintenanceSpec) { spec.Requester = machinistv1.RebootRequiredRequester })
		ask("first", "w1", reboot)
		Eventually(statusOf("first")).Should(beIn(rebooting))
		Expect(cluster.Status("worker")()).To(HaveCondition(mcfgv1.PoolUpdating, false))

		ask("second", "w1", reboot)
		cluster.Annotate("w1", simnode.StopAt, "")
		Eventually(statusOf("second")).Should(beIn(completed))
		Expect(statusOf("first")()).To(beIn(completed))
		cluster.UntilIdle(boots("w1")).Should(Equal("2"))
		Expect(cluster.State("w1")()).To(And(BeDoneAt(original), beFree()))
		Expect(statusOf("own")()).To(waitFor("PoolPaused", "worker"))
	})
})
