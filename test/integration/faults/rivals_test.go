package faults_test

import (
	"fmt"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simnode"
)

var _ = Describe("Two managers that both think they lead", func() {
	var (
		first    *Manager
		observer *Observer
	)
	status := cluster.Status("worker")

	BeforeEach(func() {
		cluster.AddNodes("w", 8)
		cluster.StartStandIn(simnode.StandIn{Work: 20 * time.Millisecond})
		first = cluster.StartManager()
		cluster.AwaitUpdated("worker", 8)
		observer = cluster.Observe()
	})

	It("hold the budget through changes and reverts, while one's caches lag", func() {
		cluster.SetMaxUnavailable("worker", "2")
		second := cluster.StartManager()
		for round, lagging := range []string{"", "nodes", "machineconfigpools"} {
			// Only with no canary is the whole budget sure to be used before the revert.
			cluster.SetCanaries("worker", int32(round), 0)
			release := second.HoldWatch(lagging)
			name := fmt.Sprint("change-", round)
			cluster.Change("worker", name)
			cluster.Revert("worker", name)
			release()
			cluster.AwaitUpdated("worker", 8)
		}
		Expect(observer.MostOut()).To(Equal(2))
		for _, m := range []*Manager{first, second} {
			Expect(m.Requests()).To(ContainElement(And(HaveField("Verb", "update"), HaveField("Resource", "machineconfigpools/status"))))
		}
	})

	DescribeTable("cannot each admit a different node", func(maxUnavailable string, canaries int32) {
		cluster.SetMaxUnavailable("worker", maxUnavailable)
		cluster.SetCanaries("worker", canaries, 0)
		cluster.Pause("worker", true)
		cluster.Change("worker", "one")
		Eventually(status).Should(HaveNotice(mcfgv1.NoticePaused))
		freeze := FreezeAt(&first.Link, "update", "machineconfigpools/status")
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
		Entry("into the one slot", "1", int32(0)),
		Entry("as the one canary", "4", int32(1)),
	)

	It("cannot have one use a slot that the other has withdrawn", func() {
		freeze := FreezeAtNode(&first.Link, "w1")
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
		freeze := FreezeAtNode(&first.Link, "w1")
		cluster.Change("worker", "one")
		Eventually(freeze.Reached).Should(BeClosed())
		first.Stop()

		cluster.StartManager()
		cluster.AwaitUpdated("worker", 8)
		Expect(observer.MostOut()).To(Equal(1))
	})
})
