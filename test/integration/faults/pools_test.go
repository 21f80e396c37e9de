package faults_test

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

// controlPlaneDelay is how long the control plane lets other pools try a change first.
const controlPlaneDelay = 3 * time.Second

var _ = Describe("The nodes of a paused custom pool", func() {
	BeforeEach(func() {
		cluster.Create(fixture.Pool("db"), fixture.MachineConfig("db", "db", fixture.File("/etc/db", "db")))
		cluster.AddNodes("db", 2, "db")
		start(map[string]int{"db": 2, "worker": 0})
		cluster.SetMaxUnavailable("worker", "5")
		cluster.SetCanaries("worker", 0, 0)
		cluster.Pause("db", true)
	})

	It("leave under its pause and budget when its selector is mistyped", func() {
		cluster.EditPool("db", func(p *mcfgv1.MachineConfigPool) { p.Spec.NodeSelector = fixture.Pool("bd").Spec.NodeSelector })
		awaitStatus("db", HaveNotice(mcfgv1.NoticeLeaving, "db1 (to pool worker)"),
			HaveCondition(mcfgv1.PoolUpdated, false), HaveCondition(mcfgv1.PoolUpdating, false))
		cluster.Change("worker", "later")
		cluster.AwaitUpdated("worker", 0)
		Expect(observer.Started()).To(BeEmpty())

		cluster.Pause("db", false)
		cluster.AwaitUpdated("worker", 2)
		Expect(observer.MostOut()).To(Equal(1))
		awaitStatus("db", HaveField("Slots", BeEmpty()), HaveField("NodeSelectors", HaveLen(1)), HaveField("Notices", BeEmpty()))
	})

	It("stay as they are while it is deleted and created again, and can be relabelled into a running pool one by one", func() {
		pool := backup(fixture.Pool("db"))
		cluster.Delete(pool)
		cluster.Change("worker", "later")
		awaitStatus("worker", HaveNotice(mcfgv1.NoticeAwaitingConfigs, "db1 (pool db)"))
		cluster.Create(pool)
		awaitStatus("db", HaveNotice(mcfgv1.NoticePaused))
		awaitStatus("worker", HaveField("Notices", BeEmpty()))
		Expect(observer.Started()).To(BeEmpty())

		cluster.EditNode("db2", func(n *corev1.Node) { delete(n.Labels, fixture.RoleLabel("db")) })
		cluster.AwaitUpdated("worker", 1)
		Expect(observer.Started()).To(ConsistOf("db2"))
	})
})

var _ = It("keeps nodes in a paused pool that has never updated them, while that is deleted and created again", func() {
	cluster.AddNodes("w", 2, "frozen")
	start(map[string]int{"worker": 2})
	pool := fixture.Pool("frozen")
	pool.Spec.Paused = true
	cluster.Create(pool.DeepCopy())
	for _, name := range []string{"w1", "w2"} {
		Eventually(cluster.State(name)).Should(HaveField("Joined", "frozen"))
	}
	cluster.Change("worker", "one")

	cluster.Delete(pool)
	awaitStatus("worker", HaveNotice(mcfgv1.NoticeAwaitingConfigs, "w1 (pool frozen)"))
	Expect(observer.Started()).To(BeEmpty())
	pool.Spec.Paused = false
	cluster.Create(pool)
	cluster.AwaitUpdated("frozen", 2)
	Expect(cluster.State("w1")().Joined).To(BeEmpty())
})

var _ = It("lets two pools swap nodes, with room for one each", func() {
	cluster.Create(fixture.Pool("db"), fixture.Node("old", "db"), fixture.Node("new", "next"))
	start(map[string]int{"db": 1, "worker": 1})
	cluster.EditPool("db", func(p *mcfgv1.MachineConfigPool) { p.Spec.NodeSelector = fixture.Pool("next").Spec.NodeSelector })
	Eventually(cluster.State("old")).Should(BeDoneAt(target("worker")))
	Eventually(cluster.State("new")).Should(BeDoneAt(target("db")))
})

var _ = Describe("A change that three pools share", func() {
	pools := map[string]int{"a": 1, "b": 1, "master": 1}
	// share adds the same file for both roles, which the nodes would roll back if they are broken.
	share := func(broken bool) {
		for pool := range pools {
			cluster.Pause(pool, true)
		}
		cluster.Change("master", "same")
		cluster.Create(fixture.MachineConfig("same-for-workers", "worker", fixture.File("/etc/same", "same")))
		for pool := range pools {
			Eventually(cluster.Status(pool)).Should(HaveNotice(mcfgv1.NoticePaused))
			if broken {
				cluster.Annotate(pool+"1", simnode.RollBack, target(pool))
			}
		}
	}

	BeforeEach(func() {
		cluster.Create(fixture.Pool("a"), fixture.Pool("b"), fixture.Node("a1", "a"), fixture.Node("b1", "b"), fixture.Node("master1", "control-plane"))
		start(pools)
	})

	It("is tried in one, and then in the others", func() {
		share(false)
		cluster.Annotate("b1", simnode.StopAt, string(machinistv1.PhaseConfirming))
		cluster.Pause("b", false)
		Eventually(cluster.State("b1")).Should(HaveField("Phase", machinistv1.PhaseConfirming))
		for _, pool := range []string{"a", "master"} {
			cluster.Pause(pool, false)
			awaitStatus(pool, HaveNotice(mcfgv1.NoticeSharedChange, "Pool b"))
		}
		Expect(observer.Started()).To(ConsistOf("b1"))

		cluster.Annotate("b1", simnode.StopAt, "")
		for pool := range pools {
			cluster.AwaitUpdated(pool, 1)
		}
	})

	It("halts them all at one rollback, until it is deleted", func() {
		share(true)
		for _, pool := range []string{"a", "b", "master"} {
			cluster.Pause(pool, false)
		}
		for pool := range pools {
			awaitStatus(pool, HaveNotice(mcfgv1.NoticeHalted, "same"), HaveCondition(mcfgv1.PoolDegraded, true))
		}
		Expect(observer.Started()).To(ConsistOf(BeElementOf("a1", "b1")))

		cluster.Revert("master", "same")
		cluster.Revert("a", "same-for-workers")
		for pool := range pools {
			cluster.AwaitUpdated(pool, 1)
		}
	})
})

var _ = Describe("Three etcd nodes", func() {
	It("go one at a time, though they are in two pools with room for more", func() {
		cluster.Create(fixture.Pool("worker"), fixture.Pool("master"), fixture.Pool("db"))
		cluster.AddNodes("w", 2, "worker", "etcd")
		cluster.AddNodes("db", 1, "db", "etcd")
		start(map[string]int{"worker": 2, "db": 1})
		for _, pool := range []string{"worker", "db"} {
			cluster.SetMaxUnavailable(pool, "3")
			cluster.SetCanaries(pool, 0, 0)
		}
		before := target("db")
		cluster.Change("worker", "one")
		Eventually(target).WithArguments("db").ShouldNot(Equal(before))
		cluster.AwaitUpdated("worker", 2)
		cluster.AwaitUpdated("db", 1)
		Expect(observer.MostOut()).To(Equal(1))
	})

	It("wait for a dead one, also when it is excluded or deleted, and no notice advises that", func() {
		cluster.AddNodes("m", 3, "etcd")
		start(map[string]int{"master": 3})
		cluster.SetReady("m3", corev1.ConditionUnknown)
		cluster.Change("master", "one")
		awaitStatus("master", HaveNotice(mcfgv1.NoticeNotReady, "m3"), HaveField("Notices", HaveEach(HaveField("Message", Not(MatchRegexp("exclude|delete"))))))

		cluster.EditNode("m3", func(n *corev1.Node) { n.Labels[machinistv1.ExcludeLabel] = "" })
		awaitStatus("master", HaveNotice(mcfgv1.NoticeQuorumAtRisk, "are out: m3"))
		cluster.Delete(cluster.Node("m3"))
		awaitStatus("master", HaveNotice(mcfgv1.NoticeQuorumAtRisk, "etcd's 3 nodes have been deleted"))
		Expect(observer.Started()).To(BeEmpty())

		cluster.SetMaxUnavailable("master", "100%")
		cluster.Create(fixture.Node("m4", "etcd"))
		observer = cluster.Observe()
		cluster.SkipTime(manager, "master", controlPlaneDelay)
		cluster.AwaitUpdated("master", 3)
		Expect(observer.MostOut()).To(Equal(1))
		awaitStatus("master", HaveNotice(mcfgv1.NoticeQuorum, "capped at 1"))
	})
})

var _ = It("keeps nodes from a pool whose selector is empty", func() {
	cluster.AddNodes("w", 2)
	start(map[string]int{"worker": 2})
	original := target("worker")
	greedy := fixture.Pool("greedy")
	greedy.Spec.NodeSelector = &metav1.LabelSelector{}
	cluster.Create(greedy)

	Eventually(cluster.Status("greedy")).Should(HaveCondition(mcfgv1.PoolDegraded, true, "spec.nodeSelector"))
	Eventually(cluster.Events("greedy")).Should(ContainElement("SelectingAll"))
	Expect(cluster.AwaitUpdated("worker", 2)).To(Equal(original))
})
