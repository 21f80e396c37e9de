package rollout_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simnode"
)

var _ = Describe("A new cluster", func() {
	It("gets its default objects, and its nodes are adopted with no cordon", func() {
		cluster.AddNodes("w", 5)
		cluster.AddNodes("m", 1, "control-plane")
		cluster.EditNode("m1", func(n *corev1.Node) { n.Labels[fixture.RoleLabel("control-plane")] = "true" })
		observer := cluster.Observe()
		cluster.StartStandIn(simnode.StandIn{})
		manager := cluster.StartManager()

		target := cluster.AwaitUpdated("worker", 5)
		cluster.AwaitUpdated("master", 1)
		Expect(cluster.State("w5")()).To(BeDoneAt(target))
		Expect(observer.MostOut()).To(BeZero())
		Expect(cluster.Status("worker")()).To(And(HaveCondition(mcfgv1.PoolUpdating, false), HaveCondition(mcfgv1.PoolDegraded, false)))
		Expect(manager.Errors()).To(BeEmpty())
	})

	It("adopts nodes although the budget is used up", func() {
		cluster.AddNodes("w", 3)
		cluster.Cordon("w1", true)
		cluster.StartStandIn(simnode.StandIn{})
		cluster.StartManager()

		Eventually(cluster.Status("worker")).Should(HaveField("UpdatedMachineCount", BeEquivalentTo(3)))
		Expect(cluster.State("w1")().Cordoned).To(BeTrue())
	})

	It("holds the budget even if daemons ask to be drained for their adoption", func() {
		cluster.AddNodes("w", 4)
		observer := cluster.Observe()
		cluster.StartStandIn(simnode.StandIn{AlwaysDrain: true})
		cluster.StartManager()

		cluster.AwaitUpdated("worker", 4)
		Expect(observer.MostOut()).To(Equal(1))
	})

	It("keeps edits to a default pool, and recreates one that is deleted before any node is configured", func() {
		manager := cluster.StartManager()
		cluster.AwaitUpdated("worker", 0)
		cluster.SetMaxUnavailable("worker", "3")
		manager.Stop()
		cluster.Delete(cluster.Pool("master"))

		cluster.StartManager()
		cluster.AwaitUpdated("master", 0)
		Expect(cluster.Pool("worker").Spec.MaxUnavailable.IntValue()).To(Equal(3))
		cluster.Delete(cluster.Pool("worker"))
		cluster.AwaitUpdated("worker", 0)
		Expect(cluster.Pool("worker").Spec.MaxUnavailable).To(BeNil())
	})

	It("never has more control-plane nodes out than etcd can spare", func() {
		cluster.AddNodes("m", 3, "control-plane")
		cluster.StartStandIn(simnode.StandIn{})
		cluster.StartManager()
		cluster.AwaitUpdated("master", 3)
		cluster.SetMaxUnavailable("master", "100%")
		observer := cluster.Observe()

		cluster.Change("master", "one")
		cluster.AwaitUpdated("master", 3)
		Expect(observer.MostOut()).To(Equal(1))
		Expect(cluster.Status("master")()).To(HaveNotice(mcfgv1.NoticeQuorum, "capped at 1"))
	})
})

var _ = Describe("A pool of four", func() {
	var (
		manager  *Manager
		observer *Observer
		original string
	)
	status, holders := cluster.Status("worker"), cluster.Holders("worker")

	BeforeEach(func() {
		cluster.AddNodes("w", 4)
		cluster.StartStandIn(simnode.StandIn{})
		manager = cluster.StartManager()
		original = cluster.AwaitUpdated("worker", 4)
		observer = cluster.Observe()
	})

	DescribeTable("uses all of its budget and no more", func(maxUnavailable string, most int) {
		cluster.SetMaxUnavailable("worker", maxUnavailable)
		cluster.SetCanaries("worker", 0, 0)
		for _, node := range []string{"w1", "w2", "w3", "w4"} {
			cluster.Annotate(node, simnode.Stall, "true")
		}
		cluster.Change("worker", "one")
		Eventually(observer.MostOut).Should(Equal(most))
		for _, node := range []string{"w1", "w2", "w3", "w4"} {
			cluster.Annotate(node, simnode.Stall, "")
		}

		cluster.AwaitUpdated("worker", 4)
		Expect(observer.MostOut()).To(Equal(most))
		Expect(observer.Started()).To(HaveLen(4))
		Expect(manager.Errors()).To(BeEmpty())
	},
		Entry("one", "1", 1),
		Entry("a percentage, rounded down", "74%", 2),
	)

	It("counts and reports as it goes", func() {
		cluster.Annotate("w2", simnode.Stall, "true")
		target := cluster.Change("worker", "one")
		Eventually(cluster.State("w2")).Should(BeDrained())

		Eventually(status).Should(And(
			HaveField("MachineCount", BeEquivalentTo(4)), HaveField("UpdatedMachineCount", BeEquivalentTo(1)),
			HaveField("ReadyMachineCount", BeEquivalentTo(1)), HaveField("UnavailableMachineCount", BeEquivalentTo(1)),
			HaveField("Configuration.Name", original),
			HaveCondition(mcfgv1.PoolUpdated, false), HaveCondition(mcfgv1.PoolUpdating, true, "1 of 4", target, "updating w2"),
		))
		cluster.Annotate("w2", simnode.Stall, "")
		cluster.AwaitUpdated("worker", 4)
		Eventually(cluster.Events("worker")).Should(ContainElements("SetDesiredConfig", "Completed"))
	})

	It("starts nothing while a node that is not ready uses the budget, and says so", func() {
		cluster.SetReady("w3", corev1.ConditionUnknown)
		cluster.Change("worker", "one")
		Eventually(status).Should(HaveNotice(mcfgv1.NoticeNotReady, "w3 (Ready=Unknown)"))
		cluster.UntilIdle(observer.Started).Should(BeEmpty())

		cluster.SetReady("w3", corev1.ConditionTrue)
		cluster.AwaitUpdated("worker", 4)
	})

	It("starts on a target that its cache has not seen", func() {
		freeze := FreezeAt(&manager.Link, "create", "machineconfigs")
		cluster.Create(fixture.MachineConfig("50-one", "worker", fixture.File("/etc/one", "")))
		Eventually(freeze.Reached).Should(BeClosed())
		DeferCleanup(manager.HoldWatch("machineconfigs"))
		freeze.Thaw()
		Eventually(observer.Started).Should(ContainElement("w1"))
	})

	It("counts a cordon that its cache has not seen", func() {
		release := manager.HoldWatch("nodes")
		cluster.Cordon("w4", true)
		cluster.Change("worker", "one")
		cluster.UntilIdle(observer.Started).Should(BeEmpty())

		release()
		Eventually(status).Should(HaveNotice(mcfgv1.NoticeCordoned, "w4"))
	})

	It("does not take a stale view of a node for its return, under a pause or after a revert", func() {
		cluster.Annotate("w1", simnode.Stall, "true")
		release := manager.HoldWatch("nodes")
		DeferCleanup(release)
		cluster.Change("worker", "one")
		Eventually(cluster.State("w1")).Should(HaveField("State", mcfgv1.NodeWorking))
		cluster.Annotate("w1", simnode.Silent, "true")

		// The cache still shows w1 as Done at the original config.
		cluster.Pause("worker", true)
		cluster.UntilIdle(holders).Should(ConsistOf("w1"))
		cluster.Revert("worker", "one")
		Eventually(cluster.State("w1")).Should(HaveField("Desired", original))
		cluster.UntilIdle(status).Should(And(HaveField("Slots", HaveLen(1)), HaveField("Configuration.Name", "")))

		release()
		cluster.Annotate("w1", simnode.Silent, "")
		Expect(cluster.AwaitUpdated("worker", 4)).To(Equal(original))
	})

	It("keeps the slot of a node that is done but has not come back", func() {
		cluster.SetCanaries("worker", 0, 0)
		cluster.Annotate("w1", simnode.Stall, "true")
		target := cluster.Change("worker", "one")
		Eventually(cluster.State("w1")).Should(BeDrained())
		cluster.SetReady("w1", corev1.ConditionFalse)
		cluster.Annotate("w1", simnode.Stall, "")
		Eventually(cluster.State("w1")).Should(BeDoneAt(target))
		cluster.UntilIdle(holders).Should(ConsistOf("w1"))

		cluster.Delete(cluster.Node("w1"))
		cluster.AwaitUpdated("worker", 3)
	})

	It("says what a slot is held for, once that has gone on for long", func() {
		cluster.Annotate("w1", simnode.Silent, "true")
		target := cluster.Change("worker", "one")
		Eventually(cluster.State("w1")).Should(HaveField("Desired", target))
		Expect(status()).NotTo(HaveNotice(mcfgv1.NoticeSlow))

		Eventually(func() error {
			pool := cluster.Pool("worker")
			pool.Status.Slots[0].Since = metav1.NewTime(time.Now().Add(2*time.Second - 2*time.Minute))
			return cluster.Client.Status().Update(cluster.Ctx, pool)
		}).Should(Succeed())
		Eventually(status).Should(HaveNotice(mcfgv1.NoticeSlow, "w1 (Waiting: Its daemon has been told to start, and has not answered)"))
	})

	It("stops at a node that fails, and goes on when the config is fixed", func() {
		cluster.Pause("worker", true)
		bad := cluster.Change("worker", "bad")
		cluster.Annotate("w1", simnode.Refuse, bad)
		cluster.Pause("worker", false)

		Eventually(status).Should(And(
			HaveField("DegradedMachineCount", BeEquivalentTo(1)),
			HaveCondition(mcfgv1.PoolNodeDegraded, true, "w1", "told to refuse"), HaveCondition(mcfgv1.PoolDegraded, true, "w1"),
		))
		cluster.UntilIdle(observer.Started).Should(ConsistOf("w1"))

		cluster.Revert("worker", "bad")
		cluster.AwaitUpdated("worker", 4)
		Expect(status()).To(HaveCondition(mcfgv1.PoolDegraded, false))
		Expect(observer.Started()).To(HaveEach("w1"))
	})

	It("is degraded by a config that cannot be rendered", func() {
		cluster.Create(fixture.MachineConfig("relative", "worker", fixture.File("etc/motd", "")))
		Eventually(status).Should(HaveCondition(mcfgv1.PoolDegraded, true, "relative"))
		cluster.Delete(fixture.MachineConfig("relative", "worker"))
		Eventually(status).Should(HaveCondition(mcfgv1.PoolDegraded, false))
		Expect(observer.Started()).To(BeEmpty())
	})

	It("drains nodes that were aimed by hand only within the budget", func() {
		cluster.Pause("worker", true)
		target := cluster.Change("worker", "one")
		for _, node := range []string{"w2", "w3", "w4"} {
			cluster.Annotate(node, simnode.Stall, "true")
			cluster.Annotate(node, mcfgv1.DesiredConfigAnnotation, target)
		}
		Eventually(holders).Should(ConsistOf("w2", "w3", "w4"))
		cluster.Pause("worker", false)
		Eventually(cluster.State("w2")).Should(BeDrained())
		Consistently(func() []bool {
			return []bool{cluster.State("w3")().Cordoned, cluster.State("w4")().Cordoned, cluster.State("w1")().MidUpdate()}
		}).Should(HaveEach(false))

		for _, node := range []string{"w2", "w3", "w4"} {
			cluster.Annotate(node, simnode.Stall, "")
		}
		cluster.AwaitUpdated("worker", 4)
	})

	It("counts a node that changes pools in mid-update in both", func() {
		cluster.Create(fixture.Pool("infra"))
		cluster.AwaitUpdated("infra", 0)
		cluster.Annotate("w1", simnode.Stall, "true")
		cluster.Change("worker", "one")
		Eventually(cluster.State("w1")).Should(BeDrained())

		for _, node := range []string{"w1", "w2"} {
			cluster.EditNode(node, func(n *corev1.Node) { n.Labels[fixture.RoleLabel("infra")] = "" })
		}
		Eventually(cluster.Holders("infra")).Should(ConsistOf("w1"))
		cluster.UntilIdle(observer.Started).Should(HaveEach("w1"))
		Expect(holders()).To(ConsistOf("w1"))

		cluster.Annotate("w1", simnode.Stall, "")
		cluster.AwaitUpdated("worker", 2)
		infra := cluster.AwaitUpdated("infra", 2)
		Expect(cluster.State("w1")()).To(BeDoneAt(infra))
	})

	It("leaves alone, and names, nodes that are excluded, contested or have no daemon", func() {
		silent := fixture.Node("w5")
		silent.Annotations = map[string]string{simnode.Silent: "true"}
		cluster.Create(silent, fixture.Pool("gpu"), fixture.Pool("infra"))
		cluster.EditNode("w1", func(n *corev1.Node) {
			n.Labels[machinistv1.ExcludeLabel] = ""
			n.Spec.Unschedulable = true
		})
		cluster.EditNode("w2", func(n *corev1.Node) {
			n.Labels[fixture.RoleLabel("gpu")], n.Labels[fixture.RoleLabel("infra")] = "", ""
		})

		target := cluster.Change("worker", "one")
		Eventually(cluster.State("w4")).Should(BeDoneAt(target))
		Eventually(status).Should(And(
			HaveField("UpdatedMachineCount", BeEquivalentTo(2)), HaveField("Slots", BeEmpty()),
			HaveNotice(mcfgv1.NoticeExcluded, "w1"), HaveNotice(mcfgv1.NoticeNoDaemon, "w5"),
		))
		Expect(observer.Started()).To(ConsistOf("w3", "w4"))
		Eventually(cluster.Status("gpu")).Should(HaveNotice(mcfgv1.NoticeMultiplePools, "w2", "infra"))
		Eventually(cluster.Status("infra")).Should(HaveNotice(mcfgv1.NoticeMultiplePools, "w2", "gpu"))
	})
})
