package faults_test

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simnode"
)

var _ = Describe("Two managers that both think they lead", func() {
	It("hold the budget through a change and its revert, while one's cache lags", func() {
		original := startPlain(3)
		cluster.SetMaxUnavailable("worker", "2")
		cluster.SetCanaries("worker", 0, 0)
		lagging := cluster.StartManager()
		cluster.AwaitIdle()
		stall := func(value string) {
			for _, node := range []string{"w1", "w2", "w3"} {
				cluster.Annotate(node, simnode.Stall, value)
			}
		}

		By("giving the orders from a cache that shows every node as idle")
		stall("true")
		release := lagging.HoldWatch("nodes")
		frozen := FreezeAt(&manager.Link, "update", "machineconfigpools/status")
		cluster.Change("worker", "one")
		Eventually(observer.MostOut).Should(Equal(2))
		cluster.UntilIdle(observer.Started).Should(HaveLen(2))
		frozen.Thaw()
		stall("")
		release()
		cluster.AwaitUpdated("worker", 3)

		By("reverting, with a cache that does not show the slots")
		stall("true")
		release = lagging.HoldWatch("machineconfigpools")
		cluster.Revert("worker", "one")
		Eventually(cluster.State("w1")).Should(BeDrained())
		Eventually(cluster.State("w2")).Should(BeDrained())
		// Until then the two disagree about the taint of w3, and never come to rest.
		release()
		cluster.UntilIdle(observer.Started).Should(HaveLen(5))
		stall("")
		Expect(cluster.AwaitUpdated("worker", 3)).To(Equal(original))
		Expect(observer.MostOut()).To(Equal(2))
	})

	DescribeTable("cannot each give a slot to a different node", func(maxUnavailable string, canaries int32) {
		startPlain(2)
		cluster.SetMaxUnavailable("worker", maxUnavailable)
		cluster.SetCanaries("worker", canaries, 0)
		cluster.Pause("worker", true)
		cluster.Change("worker", "one")
		// The first write to be frozen must be the slot.
		cluster.AwaitIdle()
		freeze := FreezeAt(&manager.Link, "update", "machineconfigpools/status")
		cluster.Pause("worker", false)
		Eventually(freeze.Reached).Should(BeClosed())

		// The first has chosen w1. A zone puts w2 ahead of it for the second.
		cluster.EditNode("w2", func(n *corev1.Node) { n.Labels[corev1.LabelTopologyZone] = "a" })
		cluster.Annotate("w2", simnode.Stall, "true")
		cluster.StartManager()
		Eventually(cluster.State("w2")).Should(BeDrained())

		freeze.Thaw()
		Eventually(freeze.Answered).Should(Receive(Equal(http.StatusConflict)))
		cluster.UntilIdle(observer.Started).Should(ConsistOf("w2"))
	},
		Entry("with room for one", "1", int32(0)),
		Entry("with one canary", "2", int32(1)),
	)

	It("cannot have one use a slot that the other has withdrawn", func() {
		startPlain(2)
		freeze := FreezeAtNode(&manager.Link, "w1")
		cluster.Change("worker", "one")
		Eventually(freeze.Reached).Should(BeClosed())
		Eventually(cluster.Holders("worker")).Should(ConsistOf("w1"))

		cluster.Pause("worker", true)
		cluster.StartManager()
		Eventually(status).Should(And(HaveCondition(mcfgv1.PoolUpdating, false), HaveField("Slots", BeEmpty())))

		freeze.Thaw()
		Eventually(freeze.Answered).Should(Receive(Equal(http.StatusConflict)))
		cluster.UntilIdle(observer.Started).Should(BeEmpty())
	})

	It("have one deliver the slot that the other recorded before it died", func() {
		startPlain(2)
		freeze := FreezeAtNode(&manager.Link, "w1")
		cluster.Change("worker", "one")
		Eventually(freeze.Reached).Should(BeClosed())
		manager.Stop()

		cluster.StartManager()
		cluster.AwaitUpdated("worker", 2)
		Expect(observer.MostOut()).To(Equal(1))
	})
})
