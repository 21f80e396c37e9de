package faults_test

import (
	"fmt"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simnode"
)

// The SR-IOV operator takes a pool for itself in three steps: it sees that the pool is idle,
// pauses it with a merge patch that has no resourceVersion, and checks again. This spec puts
// that pause at each point of the manager's work.
var _ = DescribeTable("A client that pauses and checks again never has a node started under it", func(isIdle func(*mcfgv1.MachineConfigPool) bool) {
	const stateKey = "sriovnetwork.openshift.io/state"
	idle := func() bool { return isIdle(cluster.Pool("worker")) }
	patch := func(object client.Object, format string, args ...any) {
		GinkgoHelper()
		Expect(cluster.Client.Patch(cluster.Ctx, object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...)))).To(Succeed())
	}
	setPaused := func(paused bool) { patch(fixture.Pool("worker"), `{"spec":{"paused":%t}}`, paused) }

	cluster.Create(fixture.MachineConfig("one", "worker", fixture.File("/etc/one", "one")))
	original := startPlain(1)
	config := &mcfgv1.MachineConfig{}
	Expect(cluster.Client.Get(cluster.Ctx, client.ObjectKey{Name: cluster.State("w1")().Desired}, config)).To(Succeed())
	Expect(config.OwnerReferences).To(ConsistOf(And(HaveField("Kind", "MachineConfigPool"), HaveField("Name", "worker"))), "the client finds the pool by this")

	By("pausing before the slot of a new node is stored")
	cluster.AwaitIdle()
	slot := FreezeAt(&manager.Link, "update", "machineconfigpools/status")
	joiner := fixture.Node("w2")
	joiner.Annotations = map[string]string{mcfgv1.StateAnnotation: string(mcfgv1.NodeDone), simnode.Stall: "true"}
	cluster.Create(joiner)
	Eventually(slot.Reached).Should(BeClosed())
	Expect(idle()).To(BeTrue())
	setPaused(true)
	Expect(idle()).To(BeTrue(), "the client has the pool")
	slot.Thaw()
	Eventually(slot.Answered).Should(Receive(Equal(http.StatusConflict)))

	By("draining a node of its own")
	patch(fixture.Pool("worker"), `{"metadata":{"annotations":{%q:"Paused"}}}`, stateKey)
	patch(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "w1"}}, `{"metadata":{"annotations":{%q:"Draining"}},"spec":{"unschedulable":true}}`, stateKey)
	cluster.UntilIdle(observer.Started).Should(BeEmpty())
	Expect(cluster.Node("w1")).To(And(HaveField("Spec.Unschedulable", true), HaveField("Annotations", HaveKeyWithValue(stateKey, "Draining"))))
	Expect(cluster.Pool("worker")).To(And(HaveField("Spec.Paused", true), HaveField("Annotations", HaveKeyWithValue(stateKey, "Paused"))))
	cluster.Cordon("w1", false)

	By("pausing after the slot is stored, and before the node has its order")
	cluster.AwaitIdle()
	order := FreezeAtNode(&manager.Link, "w2")
	setPaused(false)
	Eventually(order.Reached).Should(BeClosed())
	setPaused(true)
	Expect(idle()).To(BeFalse(), "the client has to back out")
	order.Thaw()

	By("staying paused while the node is updated")
	Eventually(cluster.State("w2")).Should(BeDrained())
	cluster.UntilIdle(idle).Should(BeFalse())
	setPaused(false)
	cluster.Annotate("w2", simnode.Stall, "")
	cluster.AwaitUpdated("worker", 2)
	Expect(idle()).To(BeTrue())

	By("pausing after a revert, while a node has yet to come back")
	cluster.Annotate("w1", simnode.Stall, "true")
	cluster.Change("worker", "two")
	Eventually(cluster.State("w1")).Should(BeDrained())
	Expect(idle()).To(BeFalse())
	cluster.Annotate("w1", simnode.Silent, "true")
	Expect(cluster.Revert("worker", "two")).To(Equal(original))
	Eventually(cluster.State("w1")).Should(HaveField("Desired", original))
	setPaused(true)
	cluster.UntilIdle(idle).Should(BeFalse())
	Expect(observer.MostOut()).To(Equal(1))
},
	Entry("the protocol of 2021, which reads conditions", func(pool *mcfgv1.MachineConfigPool) bool {
		c := pool.Status.Conditions
		return c.IsFalse(mcfgv1.PoolDegraded) && c.IsTrue(mcfgv1.PoolUpdated) && c.IsFalse(mcfgv1.PoolUpdating)
	}),
	Entry("today's protocol, which compares names", func(pool *mcfgv1.MachineConfigPool) bool {
		return pool.Spec.Configuration.Name == pool.Status.Configuration.Name
	}),
)
