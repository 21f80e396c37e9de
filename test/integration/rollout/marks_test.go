package rollout_test

import (
	"net/http"
	"slices"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simnode"
)

// Other programs read these, so they are written out.
const (
	autoscalerKey = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	karpenterKey  = "karpenter.sh/do-not-disrupt"
)

var updateTaint = corev1.Taint{Key: "UpdateInProgress", Effect: corev1.TaintEffectPreferNoSchedule}

func tainted() (names []string) {
	var nodes corev1.NodeList
	Expect(cluster.Client.List(cluster.Ctx, &nodes)).To(Succeed())
	for _, node := range nodes.Items {
		if slices.Contains(node.Spec.Taints, updateTaint) {
			names = append(names, node.Name)
		}
	}
	return names
}

func annotations(node string) func() map[string]string {
	return func() map[string]string { return cluster.Node(node).Annotations }
}

func exclude(node string) {
	cluster.EditNode(node, func(n *corev1.Node) { n.Labels[machinistv1.ExcludeLabel] = "" })
}

var _ = Describe("Taints and annotations for autoscalers", func() {
	var manager *Manager

	// The first node stalls, and so the others wait.
	BeforeEach(func() {
		cluster.Create(fixture.Pool("gpu"))
		cluster.AddNodes("g", 3, "gpu")
		cluster.StartStandIn(simnode.StandIn{})
		manager = cluster.StartManager()
		cluster.AwaitUpdated("gpu", 3)
		Expect(annotations("g3")()).NotTo(HaveKey(autoscalerKey), "an adoption needs no protection")
		cluster.Annotate("g1", simnode.Stall, "true")
	})

	It("keep pods away from waiting nodes until each is done, and leave others' taints", func() {
		theirs := corev1.Taint{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}
		cluster.EditNode("g2", func(n *corev1.Node) { n.Spec.Taints = append(n.Spec.Taints, theirs) })
		cluster.EditNode("g1", func(n *corev1.Node) { n.Spec.Taints = append(n.Spec.Taints, updateTaint) })
		cluster.Annotate("g3", simnode.Stall, "true")
		cluster.Change("gpu", "one")
		Eventually(tainted).Should(ConsistOf("g1", "g2", "g3"))

		cluster.Annotate("g1", simnode.Stall, "")
		Eventually(tainted).Should(ConsistOf("g1", "g3"))
		cluster.Annotate("g3", simnode.Stall, "")
		cluster.AwaitUpdated("gpu", 3)
		Eventually(tainted).Should(ConsistOf("g1"))
		Expect(cluster.Node("g2").Spec.Taints).To(ContainElement(theirs))
	})

	It("lose the taint whenever a node no longer waits for a drain", func() {
		setFilePolicies := func(files ...operatorv1.FilePolicy) {
			config := &operatorv1.MachineConfiguration{}
			Expect(cluster.Client.Get(cluster.Ctx, client.ObjectKey{Name: "cluster"}, config)).To(Succeed())
			before := config.DeepCopy()
			config.Spec.NodeDisruptionPolicy.Files = files
			Expect(cluster.Client.Patch(cluster.Ctx, config, client.MergeFrom(before))).To(Succeed())
		}
		untaints := func(what string, event func(), left ...string) {
			GinkgoHelper()
			By(what)
			Eventually(tainted).Should(ContainElement("g3"))
			event()
			Eventually(tainted).Should(ConsistOf(left))
			Expect(annotations("g3")()).NotTo(HaveKey(machinistv1.TaintedAnnotation))
		}
		cluster.Change("gpu", "one")
		Eventually(tainted).Should(ConsistOf("g2", "g3"))

		untaints("a revert", func() { cluster.Revert("gpu", "one") })
		cluster.Change("gpu", "one")
		untaints("a pause", func() { cluster.Pause("gpu", true) })
		cluster.Pause("gpu", false)
		untaints("a policy by which the change needs no drain", func() {
			setFilePolicies(operatorv1.FilePolicy{Path: "/etc/one", Actions: operatorv1.Actions{{Type: operatorv1.ActionNone}}})
		})
		setFilePolicies()
		untaints("an exclusion", func() { exclude("g3") }, "g2")
		cluster.EditNode("g3", func(n *corev1.Node) { delete(n.Labels, machinistv1.ExcludeLabel) })
		untaints("a halt", func() {
			cluster.Annotate("g1", machinistv1.RollbackAnnotation, `{"id":"1","config":"`+cluster.Pool("gpu").Spec.Configuration.Name+`"}`)
		})
	})

	It("wait for the pool to choose its first node, and never write to that one", func() {
		cluster.Pause("gpu", true)
		cluster.Change("gpu", "one")
		Eventually(cluster.Status("gpu")).Should(HaveNotice(mcfgv1.NoticePaused, "g1"))

		choice := FreezeAt(&manager.Link, "update", "machineconfigpools/status")
		cluster.Pause("gpu", false)
		Eventually(choice.Reached).Should(BeClosed())
		cluster.UntilIdle(tainted).Should(BeEmpty())

		// The order is held back until the others have their taints.
		var writes atomic.Int32
		gate := make(chan struct{})
		manager.Intercept(func(r fixture.Request, send func() (*http.Response, error)) (*http.Response, error) {
			if r.IsWrite() && r.Resource == "nodes" && r.Name == "g1" {
				writes.Add(1)
				select {
				case <-gate:
				case <-r.Cancelled:
				}
			}
			return send()
		})
		choice.Thaw()
		Eventually(tainted).Should(ConsistOf("g2", "g3"))
		Eventually(writes.Load).Should(BeEquivalentTo(1))
		cluster.UntilIdle(writes.Load).Should(BeEquivalentTo(1))
		close(gate)
		Eventually(cluster.State("g1")).Should(BeDrained())
	})

	It("protect a node from autoscalers while it holds a slot, and remove only our own annotations", func() {
		cluster.Annotate("g1", karpenterKey, "true")
		cluster.Annotate("g2", autoscalerKey, "false")
		cluster.Annotate("g2", simnode.Stall, "true")
		cluster.Change("gpu", "one")
		Eventually(cluster.State("g1")).Should(BeDrained())
		Expect(annotations("g1")()).To(HaveKeyWithValue(autoscalerKey, "true"))
		Expect(annotations("g2")()).NotTo(HaveKey(karpenterKey))

		cluster.Annotate("g1", simnode.Stall, "")
		Eventually(annotations("g1")).Should(And(Not(HaveKey(autoscalerKey)), HaveKey(karpenterKey), Not(HaveKey(machinistv1.ProtectedAnnotation))))
		Eventually(annotations("g2")).Should(And(HaveKeyWithValue(karpenterKey, "true"), HaveKeyWithValue(autoscalerKey, "false")))
		exclude("g2")
		Eventually(annotations("g2")).Should(And(Not(HaveKey(karpenterKey)), HaveKeyWithValue(autoscalerKey, "false")))
	})

	It("stay on a slot holder whose slot the cache has not seen", func() {
		cluster.Pause("gpu", true)
		cluster.Change("gpu", "one")
		Eventually(cluster.Status("gpu")).Should(HaveNotice(mcfgv1.NoticePaused, "g1"))
		choice := FreezeAt(&manager.Link, "update", "machineconfigpools/status")
		cluster.Pause("gpu", false)
		Eventually(choice.Reached).Should(BeClosed())
		DeferCleanup(manager.HoldWatch("machineconfigpools"))
		choice.Thaw()

		Eventually(cluster.State("g1")).Should(BeDrained())
		cluster.UntilIdle(annotations("g1")).Should(HaveKey(autoscalerKey))
	})
})
