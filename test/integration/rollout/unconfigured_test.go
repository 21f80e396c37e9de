package rollout_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simnode"
)

var _ = Describe("A node with the unconfigured taint", func() {
	var verified string
	taint := corev1.Taint{Key: "machinist.dev/unconfigured", Effect: corev1.TaintEffectNoSchedule}
	fresh := cluster.State("fresh")

	register := func(annotations map[string]string) {
		node := fixture.Node("fresh")
		node.Annotations, node.Spec.Taints = annotations, []corev1.Taint{taint}
		cluster.Create(node)
	}
	// The canary stalls, and so the budget is used up and the target not verified.
	stallRollout := func() string {
		cluster.Annotate("w1", simnode.Stall, "true")
		target := cluster.Change("worker", "two")
		Eventually(cluster.State("w1")).Should(BeDrained())
		return target
	}

	BeforeEach(func() {
		cluster.Create(fixture.MachineConfig("one", "worker", fixture.File("/etc/one", "one")))
		cluster.AddNodes("w", 2)
		cluster.StartStandIn(simnode.StandIn{})
		cluster.StartManager()
		verified = cluster.AwaitUpdated("worker", 2)
	})

	It("gets the newest verified config outside the budget, and loses the taint only when that has succeeded", func() {
		target := stallRollout()
		register(map[string]string{simnode.Stall: "true", simnode.Refuse: verified})
		Eventually(fresh).Should(HaveField("Failed()", true))
		cluster.UntilIdle(fresh).Should(HaveField("Unconfigured", true))

		cluster.Annotate("fresh", simnode.Refuse, "")
		Eventually(fresh).Should(And(BeDrained(), HaveField("Desired", verified)))
		cluster.UntilIdle(fresh).Should(HaveField("Unconfigured", true))

		cluster.Annotate("fresh", simnode.Stall, "")
		Eventually(fresh).Should(And(BeDoneAt(verified), HaveField("Unconfigured", false)))
		cluster.Annotate("w1", simnode.Stall, "")
		Expect(cluster.AwaitUpdated("worker", 3)).To(Equal(target))
	})

	It("is not taken past the budget if it was tainted later, or has pods", func() {
		stallRollout()
		cluster.EditNode("w2", func(n *corev1.Node) { n.Spec.Taints = append(n.Spec.Taints, taint) })

		cluster.RunPod("fresh", "web")
		register(nil)
		Eventually(cluster.Status("worker")).Should(HaveField("MachineCount", BeEquivalentTo(3)))
		Eventually(fresh).Should(HaveField("Announced()", true))
		cluster.UntilIdle(cluster.Holders("worker")).Should(ConsistOf("w1"))
	})
})
