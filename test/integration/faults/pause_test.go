package faults_test

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simnode"
)

var _ = Describe("A pause", func() {
	var (
		manager  *Manager
		observer *Observer
		original string
	)
	status := cluster.Status("worker")

	BeforeEach(func() {
		cluster.AddNodes("w", 3)
		cluster.StartStandIn(simnode.StandIn{})
		manager = cluster.StartManager()
		original = cluster.AwaitUpdated("worker", 3)
		observer = cluster.Observe()
	})

	It("changes no condition of an idle pool", func() {
		Eventually(status).Should(HaveCondition(mcfgv1.PoolRenderWaiting, false))
		before := status().Conditions
		cluster.Pause("worker", true)
		cluster.AwaitUpdated("worker", 3)
		Expect(status().Conditions).To(Equal(before))
	})

	It("lets the target advance, names the nodes that it holds back, and adopts no new one", func() {
		cluster.Pause("worker", true)
		cluster.Create(fixture.Node("w4"))
		Eventually(status).Should(HaveNotice(mcfgv1.NoticePaused, "w4"))
		cluster.Change("worker", "one")
		Eventually(status).Should(And(HaveNotice(mcfgv1.NoticePaused, "w1, w2, w3, w4"), HaveCondition(mcfgv1.PoolUpdating, false)))
		Expect(observer.Started()).To(BeEmpty())

		cluster.Pause("worker", false)
		cluster.AwaitUpdated("worker", 4)
	})

	It("shows Updating=True until the node under way has finished", func() {
		cluster.Annotate("w1", simnode.Stall, "true")
		target := cluster.Change("worker", "one")
		Eventually(cluster.State("w1")).Should(BeDrained())
		cluster.Pause("worker", true)
		cluster.UntilIdle(status).Should(HaveCondition(mcfgv1.PoolUpdating, true))

		cluster.Annotate("w1", simnode.Stall, "")
		Eventually(status).Should(HaveCondition(mcfgv1.PoolUpdating, false))
		Expect(cluster.State("w1")()).To(BeDoneAt(target))
		Expect(observer.Started()).To(ConsistOf("w1"))
	})

	It("wins against an admission that has been decided but not recorded", func() {
		// The other pool's first write must not be the one that is frozen.
		cluster.AwaitUpdated("master", 0)
		cluster.Pause("worker", true)
		cluster.Change("worker", "one")
		Eventually(status).Should(HaveNotice(mcfgv1.NoticePaused))
		freeze := FreezeAt(&manager.Link, "update", "machineconfigpools/status")
		cluster.Pause("worker", false)
		Eventually(freeze.Reached).Should(BeClosed())

		cluster.Pause("worker", true)
		Expect(status()).To(HaveCondition(mcfgv1.PoolUpdating, false))
		freeze.Thaw()
		Eventually(freeze.Answered).Should(Receive(Equal(http.StatusConflict)))
		cluster.UntilIdle(observer.Started).Should(BeEmpty())
	})

	It("is seen to have lost against an admission that is recorded but not yet delivered", func() {
		freeze := FreezeAtNode(&manager.Link, "w1")
		cluster.Change("worker", "one")
		Eventually(freeze.Reached).Should(BeClosed())

		cluster.Pause("worker", true)
		Expect(observer.Started()).To(BeEmpty())
		Expect(status()).To(HaveCondition(mcfgv1.PoolUpdating, true))
	})

	It("is obeyed by a manager whose cache has not seen it", func() {
		release := manager.HoldWatch("machineconfigpools")
		cluster.Pause("worker", true)
		cluster.Create(fixture.Node("w4"))
		Eventually(cluster.State("w4")).Should(HaveField("Announced()", true))
		cluster.UntilIdle(observer.Started).Should(BeEmpty())
		release()
	})

	It("finds the configuration names apart while a node joins", func() {
		cluster.Change("worker", "one")
		target := cluster.AwaitUpdated("worker", 3)
		Expect(target).NotTo(Equal(original))
		joiner := fixture.Node("w4")
		joiner.Annotations = map[string]string{simnode.Stall: "true"}
		cluster.Create(joiner)
		Eventually(cluster.State("w4")).Should(HaveField("Desired", target))
		Expect(status().Configuration.Name).To(BeEmpty())

		cluster.Annotate("w4", simnode.Stall, "")
		Expect(cluster.AwaitUpdated("worker", 4)).To(Equal(target))
	})
})
