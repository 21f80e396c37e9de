package rollout_test

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simnode"
)

var _ = Describe("Across managers, a request", func() {
	var first *Manager

	BeforeEach(func() { first, _ = startWorkers(2, simnode.StandIn{}) })

	It("is released although none was running, and leaves nothing to a new one of its name", func() {
		ask("flash", "w1")
		Eventually(statusOf("flash")).Should(beIn(ready))
		first.Stop()
		release("flash")
		ask("flash", "w2")

		observer := cluster.Observe()
		cluster.StartManager()
		Eventually(statusOf("flash")).Should(beIn(ready))
		Expect(cluster.State("w1")()).To(beFree())
		Expect(observer.MostOut()).To(Equal(1))
	})

	It("is not released by one whose cache lacks it", func() {
		DeferCleanup(first.HoldWatch("nodemaintenances"))
		second := cluster.StartManager()
		ask("flash", "w1")
		Eventually(statusOf("flash")).Should(beIn(ready))
		second.Stop()

		cluster.Cordon("w2", true)
		Eventually(cluster.Status("worker")).Should(HaveNotice(mcfgv1.NoticeCordoned))
		cluster.UntilIdle(cluster.State("w1")).Should(And(HaveField("DrainedForMaintenance()", true), HaveField("HeldBy", HavePrefix("flash/"))))
	})

	It("is not served by one whose cache still shows it", func() {
		cluster.Cordon("w2", true)
		Eventually(cluster.Status("worker")).Should(HaveNotice(mcfgv1.NoticeCordoned, "w2"))
		ask("driver", "w1", reboot)
		Eventually(statusOf("driver")).Should(waitFor("WaitingForBudget", "w2"))
		DeferCleanup(first.HoldWatch("nodemaintenances"))
		release("driver")

		cluster.Cordon("w2", false)
		Eventually(cluster.Status("worker")).ShouldNot(HaveNotice(mcfgv1.NoticeCordoned))
		cluster.UntilIdle(cluster.State("w1")).Should(beFree())
		Expect(boots("w1")()).To(BeEmpty())
	})

	It("cannot be served by one that froze before it was deleted", func() {
		freeze := FreezeAtNode(&first.Link, "w1")
		ask("flash", "w1")
		Eventually(freeze.Reached).Should(BeClosed())
		Expect(cluster.Holders("worker")()).To(ConsistOf("w1"), "the write that is held is the request's")
		release("flash")
		cluster.StartManager()
		Eventually(cluster.Holders("worker")).Should(BeEmpty())

		freeze.Thaw()
		Eventually(freeze.Answered).Should(Receive(Equal(http.StatusConflict)))
		cluster.UntilIdle(cluster.State("w1")).Should(beFree())
	})
})
