package rollout_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simnode"
)

var _ = Describe("A Drain request", func() {
	var original string
	pool := cluster.Status("worker")

	start := func(nodes int) { _, original = startWorkers(nodes, simnode.StandIn{}) }

	It("has the node until it is deleted, through its owner's reboot, and leaves its drain to a pending config", func() {
		start(2)
		observer := cluster.Observe()
		cluster.RunPod("w2", "app")
		ask("flash", "w2")
		Eventually(statusOf("flash")).Should(beIn(ready))
		Expect(cluster.Pods()).To(BeEmpty())

		target := cluster.Change("worker", "one")
		cluster.SetReady("w2", corev1.ConditionUnknown)
		Eventually(pool).Should(And(HaveNotice(mcfgv1.NoticeMaintenance, "w2 for flash", "firmware"), HaveNotice(mcfgv1.NoticeNotReady)))
		cluster.UntilIdle(statusOf("flash")).Should(beIn(ready))
		cluster.SetReady("w2", corev1.ConditionTrue)
		cluster.UntilIdle(observer.Started).Should(BeEmpty())

		release("flash")
		cluster.AwaitUpdated("worker", 2)
		Expect(observer.MostOut()).To(Equal(1))
		for _, moment := range observer.History() {
			if len(moment.Updating) == 1 && moment.Updating[0] == "w2" {
				Expect(moment.Cordoned).To(ConsistOf("w2"), "the cordon is kept for the config")
			}
		}
		Expect(cluster.State("w2")()).To(And(BeDoneAt(target), beFree()))
	})

	It("is served in order, one at a time, under a pause that stays in force", func() {
		start(3)
		cluster.Pause("worker", true)
		cluster.Change("worker", "one")
		ask("z", "w3")
		ask("y", "w2")
		ask("x", "w1")
		ask("shares", "w3")
		Eventually(statusOf("z")).Should(beIn(ready))
		Eventually(statusOf("y")).Should(waitFor("WaitingForBudget", "w3"))
		Eventually(statusOf("shares")).Should(waitFor("NodeInUse", "z"))
		Expect(pool()).To(HaveCondition(mcfgv1.PoolUpdating, false))

		session := cluster.State("w3")().Maintenance
		release("z")
		Eventually(statusOf("shares")).Should(beIn(ready))
		Expect(cluster.State("w3")().Maintenance).To(Equal(session), "the drain is shared")
		release("shares")
		Eventually(statusOf("y")).Should(beIn(ready))
		Expect(statusOf("x")()).To(beIn(pending))
		Expect(cluster.State("w3")()).To(And(BeDoneAt(original), beFree()))
	})

	It("names a pod that is slow to terminate in the request, the pool and the MachineConfigNode, then one that is blocked, and can be deleted meanwhile", func() {
		startWorkers(2, simnode.StandIn{}, func(m *Manager) { m.Timings.StatusBatch = Timings().StatusBatch })
		cluster.RunPod("w1", "batch", func(p *corev1.Pod) { p.Spec.TerminationGracePeriodSeconds = new(int64(86400)) })
		ask("repair", "w1")
		Eventually(cluster.State("w1")).Should(HaveField("Draining()", true))
		cluster.EditDrainStatus("w1", func(d *protocol.DrainStatus) { d.DrainStarted = time.Now().Add(-15 * time.Second).UTC() })

		Eventually(statusOf("repair")).Should(waitFor("Draining", "pod default/batch to terminate"))
		Eventually(cluster.Status("worker")).Should(HaveNotice(mcfgv1.NoticeDrainWaiting, "w1", "default/batch"))
		Eventually(func(g Gomega) {
			report := &mcfgv1.MachineConfigNode{}
			g.Expect(cluster.Client.Get(cluster.Ctx, client.ObjectKey{Name: "w1"}, report)).To(Succeed())
			g.Expect(report.Status.Message).To(ContainSubstring("default/batch"))
		}).Should(Succeed())
		Expect(cluster.Events("w1")()).NotTo(ContainElement("DrainBlocked"))

		cluster.ProtectPods("db")
		bind(cluster.RunPod("", "db"))
		Eventually(statusOf("repair")).Should(And(beIn(draining), waitFor("DrainBlocked", "db-budget")))
		release("repair")
		Eventually(cluster.Holders("worker")).Should(BeEmpty())
		Expect(cluster.State("w1")()).To(beFree())
	})

	It("holds the pool once nothing is in flight there", func() {
		start(3)
		cluster.SetMaxUnavailable("worker", "3")
		ask("earlier", "w1")
		ask("lock", "w2", holdPool)
		ask("later", "w3")
		Eventually(statusOf("earlier")).Should(beIn(ready))
		Eventually(statusOf("lock")).Should(waitFor("WaitingForPool", "w1"))
		cluster.UntilIdle(cluster.Holders("worker")).Should(ConsistOf("w1"))

		release("earlier")
		Eventually(statusOf("lock")).Should(beIn(ready))
		cluster.Change("worker", "one")
		Eventually(statusOf("later")).Should(waitFor("PoolHeld", "lock"))
		cluster.UntilIdle(cluster.Holders("worker")).Should(ConsistOf("w2"))
		Expect(pool()).To(HaveNotice(mcfgv1.NoticePoolHeld, "lock", "firmware"))
		Expect(cluster.Pool("worker").Spec.Paused).To(BeFalse())

		release("lock")
		Eventually(statusOf("later")).Should(beIn(ready))
	})

	It("says that its node is absent or in no pool, and outlasts a pool until it is deleted", func() {
		start(1)
		ask("flash", "g1")
		Eventually(statusOf("flash")).Should(waitFor("NodeNotFound", "g1"))

		cluster.EditPool("worker", func(p *mcfgv1.MachineConfigPool) {
			p.Spec.NodeSelector.MatchExpressions = append(p.Spec.NodeSelector.MatchExpressions,
				metav1.LabelSelectorRequirement{Key: fixture.RoleLabel("gpu"), Operator: metav1.LabelSelectorOpDoesNotExist})
		})
		cluster.AddNodes("g", 1, "gpu")
		Eventually(statusOf("flash")).Should(waitFor("NodeInNoPool", "g1"))

		cluster.Create(fixture.Pool("gpu"))
		Eventually(statusOf("flash")).Should(And(beIn(ready), HaveField("Pool", "gpu")))
		cluster.Delete(fixture.Pool("gpu"))
		Eventually(statusOf("flash")).Should(And(beIn(ready), HaveField("Pool", "")))
		cluster.UntilIdle(cluster.State("g1")).Should(HaveField("DrainedForMaintenance()", true))
		release("flash")
		Eventually(cluster.State("g1")).Should(And(HaveField("Cordoned", false), HaveField("HeldBy", "")))
	})
})

var _ = It("lets only the reason of a request change", func() {
	ask("flash", "w1")
	patch := func(spec string) error {
		return cluster.Client.Patch(cluster.Ctx, request("flash", ""), client.RawPatch(types.MergePatchType, []byte(`{"spec":{`+spec+`}}`)))
	}
	for _, spec := range []string{`"nodeName":"w2"`, `"action":"Reboot"`, `"holdPool":true`, `"requester":null`} {
		Expect(patch(spec)).To(MatchError(ContainSubstring("cannot be changed")), spec)
	}
	Expect(patch(`"reason":"BIOS 2.1","holdPool":false`)).To(Succeed())
	Expect(cluster.Client.Create(cluster.Ctx, request("bad", "node/w1"))).To(MatchError(ContainSubstring("spec.nodeName")))
})
