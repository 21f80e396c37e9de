package rollout_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simnode"
)

var _ = Describe("The order of a rollout", func() {
	start := func(nodes int) {
		cluster.AddNodes("w", nodes)
		cluster.StartStandIn(simnode.StandIn{})
		manager = cluster.StartManager()
		original = cluster.AwaitUpdated("worker", nodes)
		observer = cluster.Observe()
	}

	It("finishes one rack before the next, and takes nodes with no label last", func() {
		start(4)
		for node, rack := range map[string]string{"w2": "b", "w3": "a", "w4": "b"} {
			cluster.EditNode(node, func(n *corev1.Node) { n.Labels["rack"] = rack })
		}
		setPolicy(policySpec{TopologyKey: "rack", Canary: new(int32(0))})
		cluster.SetMaxUnavailable("worker", "4")
		stall(true, "w4")
		target := cluster.Change("worker", "one")
		Eventually(cluster.State("w2")).Should(BeDoneAt(target))
		Eventually(status).Should(HaveNotice(mcfgv1.NoticeTopology, `rack="b"`, "w1"))
		cluster.UntilIdle(observer.Started).Should(ConsistOf("w3", "w2", "w4"))

		stall(false, "w4")
		cluster.AwaitUpdated("worker", 4)
		Expect(observer.Started()[0]).To(Equal("w3"))
		Expect(observer.History()).To(HaveEach(HaveField("Out", Or(HaveLen(0), HaveLen(1), ConsistOf("w2", "w4")))))
	})

	It("puts nodes that can be drained now first, but still tries the others, and says why their drains time out", func() {
		start(2)
		setPolicy(policySpec{DrainTimeout: &metav1.Duration{Duration: time.Hour}})
		bind(cluster.RunPod("", "db"))
		cluster.ProtectPods("db")
		cluster.RunPod("w2", "web")
		cluster.Change("worker", "one")

		// Some operators relax their budget only when they see the cordon.
		Eventually(cluster.State("w1")).Should(And(HaveField("Cordoned", true), HaveField("DrainBlocked", Not(BeEmpty()))))
		Expect(observer.Started()).To(HaveExactElements("w2", "w1"))

		cluster.EditDrainStatus("w1", func(d *protocol.DrainStatus) { d.DrainStarted = time.Now().Add(-2 * time.Hour).UTC() })
		Eventually(status).Should(And(HaveNotice(mcfgv1.NoticeDrainTimedOut, "w1", "default/db", "db-budget"), HaveField("Slots", BeEmpty())))
		Eventually(cluster.State("w1")).Should(And(BeDoneAt(original), HaveField("Cordoned", false)))
		Expect(cluster.Pods()).To(ConsistOf("db"))
	})

	It("puts a node with a pod of waitForPods last, and names the pod until it has finished", func() {
		start(2)
		setPolicy(policySpec{WaitForPods: app("training")})
		job := cluster.RunPod("w1", "training")
		cluster.Change("worker", "one")
		Eventually(status).Should(HaveNotice(mcfgv1.NoticeDrainBlocked, "w1", "default/training", "waitForPods"))
		Expect(observer.Started()).To(HaveExactElements("w2", "w1"))

		finish(job)
		cluster.AwaitUpdated("worker", 2)
		Expect(cluster.Pods()).To(ConsistOf("training"))
	})

	It("skips a node whose drain times out, gives it back, and tries it again later", func() {
		start(2)
		setPolicy(policySpec{DrainTimeout: &metav1.Duration{Duration: time.Hour}})
		// No forecast can tell that a pod will take long to stop.
		slow := cluster.RunPod("", "slow", func(p *corev1.Pod) { p.Spec.TerminationGracePeriodSeconds = new(int64(600)) })
		bind(slow)
		target := cluster.Change("worker", "one")
		Eventually(func() (*corev1.Pod, error) { return fixture.Read(cluster.Ctx, cluster.Client, slow) }).Should(HaveField("DeletionTimestamp", Not(BeNil())))
		// The timeout is in a second, and causes no event.
		cluster.EditDrainStatus("w1", func(d *protocol.DrainStatus) { d.DrainStarted = time.Now().Add(-time.Hour).UTC() })

		Eventually(cluster.State("w2")).Should(BeDoneAt(target))
		Expect(observer.Started()).To(HaveExactElements("w1", "w1", "w2"), "started, called back, and followed")
		Expect(observer.MostOut()).To(Equal(1))
		Eventually(status).Should(HaveNotice(mcfgv1.NoticeDrainTimedOut, "w1", "tried again"))
		Expect(cluster.Pods()).To(ConsistOf("slow"), "no pod is deleted by force")

		Expect(cluster.Client.Delete(cluster.Ctx, slow, client.GracePeriodSeconds(0))).To(Succeed())
		// The drain controller's clock does not skip, so the next drain needs a longer timeout.
		setPolicy(policySpec{DrainTimeout: &metav1.Duration{Duration: 3 * time.Hour}})
		Eventually(holders).Should(BeEmpty())
		cluster.UntilIdle(holders).Should(BeEmpty())
		cluster.SkipTime(manager, "worker", time.Hour)
		cluster.AwaitUpdated("worker", 2)
		Expect(status().Notices).To(BeEmpty())
	})
})

var _ = It("A policy says whether it has a pool", func() {
	cluster.StartManager()
	policy := &machinistv1.RolloutPolicy{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}}
	cluster.Create(policy)
	found := func() *metav1.Condition {
		Expect(cluster.Client.Get(cluster.Ctx, client.ObjectKeyFromObject(policy), policy)).To(Succeed())
		return meta.FindStatusCondition(policy.Status.Conditions, machinistv1.PolicyConditionPoolFound)
	}
	Eventually(found).Should(HaveValue(And(HaveField("Status", metav1.ConditionFalse), HaveField("Reason", "PoolNotFound"))))
	cluster.Create(fixture.Pool("gpu"))
	Eventually(found).Should(HaveValue(HaveField("Status", metav1.ConditionTrue)))
})

var _ = It("A pool that is deleted in mid-drain leaves no mark on a node that no other takes", func() {
	cluster.Create(fixture.Pool("gpu"), fixture.Pool("worker"))
	cluster.AddNodes("g", 2, "gpu")
	cluster.StartStandIn(simnode.StandIn{})
	cluster.StartManager()
	cluster.AwaitUpdated("gpu", 2)
	cluster.RunPod("g1", "slow", func(p *corev1.Pod) { p.Spec.TerminationGracePeriodSeconds = new(int64(600)) })
	cluster.Change("gpu", "one")
	Eventually(cluster.State("g1")).Should(HaveField("Cordoned", true))
	Eventually(tainted).Should(ConsistOf("g2"))

	cluster.Delete(cluster.Pool("gpu"))
	Eventually(cluster.State("g1")).Should(And(HaveField("Cordoned", false), HaveField("MarkedByDrain()", false)))
	Eventually(annotations("g1")).ShouldNot(HaveKey(autoscalerKey))
	Eventually(tainted).Should(BeEmpty())
	Expect(annotations("g2")()).NotTo(HaveKey(machinistv1.TaintedAnnotation))
})
