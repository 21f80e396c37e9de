package rollout_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simnode"
)

var _ = Describe("A node with the unconfigured taint", func() {
	var proved string
	taint := corev1.Taint{Key: "machinist.dev/unconfigured", Effect: corev1.TaintEffectNoSchedule}
	fresh := cluster.State("fresh")

	register := func(annotations map[string]string) {
		node := fixture.Node("fresh")
		node.Annotations, node.Spec.Taints = annotations, []corev1.Taint{taint}
		cluster.Create(node)
	}
	// The canary stalls, and so the budget is used up and the target unproved.
	stallRollout := func() string {
		cluster.Annotate("w1", simnode.Stall, "true")
		target := cluster.Change("worker", "two")
		Eventually(cluster.State("w1")).Should(BeDrained())
		return target
	}

	BeforeEach(func() {
		cluster.AddNodes("w", 2)
		cluster.StartStandIn(simnode.StandIn{})
		cluster.StartManager()
		cluster.AwaitUpdated("worker", 2)
		cluster.Change("worker", "one")
		proved = cluster.AwaitUpdated("worker", 2)
	})

	It("gets the newest proved config outside the budget, and only then loses the taint", func() {
		target := stallRollout()
		register(map[string]string{simnode.Stall: "true"})
		Eventually(fresh).Should(And(BeDrained(), HaveField("Desired", proved)))
		cluster.UntilIdle(fresh).Should(HaveField("Unconfigured", true))

		cluster.Annotate("fresh", simnode.Stall, "")
		Eventually(fresh).Should(And(BeDoneAt(proved), HaveField("Unconfigured", false)))
		cluster.Annotate("w1", simnode.Stall, "")
		Expect(cluster.AwaitUpdated("worker", 3)).To(Equal(target))
	})

	It("waits for no window, but obeys a pause", func() {
		setPolicy(policySpec{Windows: closedWindows()})
		cluster.Pause("worker", true)
		register(nil)
		Eventually(cluster.Status("worker")).Should(HaveNotice(mcfgv1.NoticePaused, "fresh"))
		cluster.UntilIdle(fresh).Should(And(HaveField("Desired", ""), HaveField("Unconfigured", true)))

		cluster.Pause("worker", false)
		Eventually(fresh).Should(And(BeDoneAt(proved), HaveField("Unconfigured", false)))
	})

	It("keeps the taint if its config fails", func() {
		register(map[string]string{simnode.Refuse: proved})
		Eventually(fresh).Should(HaveField("Failed()", true))
		cluster.UntilIdle(fresh).Should(HaveField("Unconfigured", true))
	})

	It("is not taken past the budget if it was tainted later", func() {
		stallRollout()
		cluster.EditNode("w2", func(n *corev1.Node) { n.Spec.Taints = append(n.Spec.Taints, taint) })

		cluster.RunPod("fresh", "web")
		register(nil)
		Eventually(cluster.Status("worker")).Should(HaveField("MachineCount", BeEquivalentTo(3)))
		Eventually(fresh).Should(HaveField("Announced()", true))
		cluster.UntilIdle(cluster.Holders("worker")).Should(ConsistOf("w1"))
	})
})
