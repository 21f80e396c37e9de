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
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simnode"
)

var _ = Describe("The order of a rollout", func() {
	var (
		observer *Observer
		original string
	)
	status := cluster.Status("worker")

	BeforeEach(func() {
		cluster.AddNodes("w", 4)
		cluster.StartStandIn(simnode.StandIn{})
		cluster.StartManager()
		original = cluster.AwaitUpdated("worker", 4)
		observer = cluster.Observe()
	})

	Context("with a topology key", func() {
		BeforeEach(func() {
			for node, rack := range map[string]string{"w2": "b", "w3": "a", "w4": "b"} {
				cluster.EditNode(node, func(n *corev1.Node) { n.Labels["rack"] = rack })
			}
			setPolicy(policySpec{TopologyKey: "rack", Canary: new(int32(0))})
			cluster.SetMaxUnavailable("worker", "4")
		})

		It("finishes one rack before the next, and takes nodes with no label last", func() {
			cluster.Annotate("w4", simnode.Stall, "true")
			target := cluster.Change("worker", "one")
			Eventually(cluster.State("w2")).Should(BeDoneAt(target))
			Eventually(status).Should(HaveNotice(mcfgv1.NoticeTopology, `rack="b"`, "w1"))
			cluster.UntilIdle(observer.Started).Should(ConsistOf("w3", "w2", "w4"))

			cluster.Annotate("w4", simnode.Stall, "")
			cluster.AwaitUpdated("worker", 4)
			Expect(observer.Started()[0]).To(Equal("w3"))
			Expect(observer.History()).To(HaveEach(HaveField("Out", Or(HaveLen(0), HaveLen(1), ConsistOf("w2", "w4")))))
		})

		It("is not stopped by a dead node in the first rack", func() {
			cluster.SetReady("w3", corev1.ConditionFalse)
			target := cluster.Change("worker", "one")
			Eventually(cluster.State("w1")).Should(BeDoneAt(target))
			Expect(cluster.State("w3")()).To(BeDoneAt(original))
		})
	})

	It("puts nodes that can be drained now first, but still tries the others", func() {
		cluster.RunPod("w1", "db")
		pdb := cluster.ProtectPods("db")
		cluster.RunPod("w2", "web")
		cluster.Change("worker", "one")

		// Some operators relax their budget only when they see the cordon.
		Eventually(cluster.State("w1")).Should(HaveField("Cordoned", true))
		Expect(observer.Started()).To(HaveExactElements("w2", "w3", "w4", "w1"))
		cluster.Delete(pdb)
		cluster.AwaitUpdated("worker", 4)
	})

	It("puts a node with a pod of waitForPods last, and names the pod until it has finished", func() {
		setPolicy(policySpec{WaitForPods: app("training")})
		job := cluster.RunPod("w1", "training")
		cluster.Change("worker", "one")
		Eventually(status).Should(HaveNotice(mcfgv1.NoticeDrainBlocked, "w1", "default/training", "waitForPods"))
		Expect(observer.Started()).To(HaveExactElements("w2", "w3", "w4", "w1"))

		finish(job)
		cluster.AwaitUpdated("worker", 4)
		Expect(cluster.Pods()).To(ConsistOf("training"))
	})

	It("passes over a node whose drain times out, gives it back, and tries it again later", func() {
		setPolicy(policySpec{DrainTimeout: &metav1.Duration{Duration: 5 * time.Second}})
		// No survey can foresee a pod that takes long to stop.
		slow := cluster.RunPod("w1", "slow", func(p *corev1.Pod) { p.Spec.TerminationGracePeriodSeconds = new(int64(600)) })
		target := cluster.Change("worker", "one")
		Eventually(observer.Started).Should(ContainElement("w2"))
		Expect(observer.Started()[:3]).To(HaveExactElements("w1", "w1", "w2"), "aimed, called back, and followed")
		Expect(observer.MostOut()).To(Equal(1))

		Eventually(cluster.State("w4")).Should(BeDoneAt(target))
		Eventually(status).Should(HaveNotice(mcfgv1.NoticeDrainTimedOut, "w1", "tried again"))
		Expect(cluster.Pods()).To(ConsistOf("slow"), "no pod is deleted by force")
		Expect(cluster.Client.Delete(cluster.Ctx, slow, client.GracePeriodSeconds(0))).To(Succeed())
		cluster.AwaitUpdated("worker", 4)
		Expect(status().Notices).To(BeEmpty())
	})

	It("says which pod and budget made a drain time out", func() {
		setPolicy(policySpec{DrainTimeout: &metav1.Duration{Duration: 5 * time.Second}})
		cluster.RunPod("w1", "db")
		cluster.ProtectPods("db")
		cluster.Change("worker", "one")
		Eventually(status).Should(And(HaveNotice(mcfgv1.NoticeDrainTimedOut, "w1", "default/db", "db-budget"), HaveField("Slots", BeEmpty())))
		Eventually(cluster.State("w1")).Should(And(BeDoneAt(original), HaveField("Cordoned", false)))
		Expect(cluster.Pods()).To(ConsistOf("db"))
	})
})

var _ = It("A paused pool shows what it holds back, and since when", func() {
	cluster.AddNodes("w", 1)
	cluster.StartStandIn(simnode.StandIn{})
	cluster.StartManager()
	cluster.AwaitUpdated("worker", 1)
	status, before := cluster.Status("worker"), time.Now().Truncate(time.Second)
	cluster.Pause("worker", true)
	cluster.Change("worker", "one")
	Eventually(status).Should(HaveNotice(mcfgv1.NoticePaused, "w1"))
	since := status().Notices[0].Since
	Expect(since.Time).To(BeTemporally(">=", before))

	Eventually(time.Now).Should(BeTemporally(">", since.Add(time.Second)))
	cluster.Create(fixture.Node("w2"))
	Eventually(status).Should(HaveNotice(mcfgv1.NoticePaused, "w1, w2"))
	Expect(status().Notices).To(ConsistOf(HaveField("Since", since)))
})

var _ = It("A policy says whether it has a pool", func() {
	cluster.StartManager()
	cluster.AwaitUpdated("worker", 0)
	policy := &machinistv1.RolloutPolicy{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}}
	cluster.Create(policy)
	found := func() *metav1.Condition {
		Expect(cluster.Client.Get(cluster.Ctx, client.ObjectKeyFromObject(policy), policy)).To(Succeed())
		return meta.FindStatusCondition(policy.Status.Conditions, machinistv1.PolicyConditionPoolFound)
	}
	Eventually(found).Should(HaveValue(HaveField("Status", metav1.ConditionFalse)))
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

	cluster.Delete(cluster.Pool("gpu"))
	Eventually(cluster.State("g1")).Should(And(HaveField("Cordoned", false), HaveField("MarkedByDrain()", false)))
	Eventually(annotations("g1")).ShouldNot(HaveKey(autoscalerKey))
})
