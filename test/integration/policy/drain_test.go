package policy_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/controller/drain"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
)

// Here the specs play the ledger and the daemon.
var _ = Describe("The drain controller", func() {
	var link *fixture.Link
	w1 := cluster.State("w1")

	release := func() {
		cluster.EditNode("w1", func(n *corev1.Node) { delete(n.Annotations, machinistv1.MaintenanceAnnotation) })
	}
	maintain := func() { cluster.Annotate("w1", machinistv1.MaintenanceAnnotation, "1") }
	ask := func(request string) { cluster.Annotate("w1", mcfgv1.DesiredDrainAnnotation, request) }
	beEmptied := And(HaveField("MaintenanceDrained", "1"), HaveField("Cordoned", true))
	beGivenBack := And(
		HaveField("Cordoned", false), HaveField("OwnCordon", false), HaveField("MaintenanceDrained", ""),
		HaveField("Draining", false), HaveField("DrainBlocked", ""))
	beBlockedBy := func(text string) types.GomegaMatcher {
		return And(HaveField("DrainBlocked", ContainSubstring(text)), HaveField("MaintenanceDrained", ""), Not(BeDrained()))
	}
	setSlots := func(slots ...mcfgv1.Slot) {
		pool := cluster.Pool("worker")
		pool.Status.Slots = slots
		Expect(cluster.Client.Status().Update(cluster.Ctx, pool)).To(Succeed())
	}

	BeforeEach(func() {
		cluster.AddNodes("w", 2, "worker")
		cluster.Create(fixture.Pool("worker"))
		node := cluster.EditNode("w1", func(n *corev1.Node) {
			n.Annotations = map[string]string{
				machinistv1.AdmissionAnnotation: "1", mcfgv1.CurrentConfigAnnotation: "a", mcfgv1.DesiredConfigAnnotation: "b",
			}
		})
		setSlots(mcfgv1.Slot{
			Node: "w1", NodeUID: node.UID, Purpose: mcfgv1.SlotUpdate, Admission: 1, Since: metav1.Now(),
			Maintenance: &mcfgv1.SlotMaintenance{Number: 1},
		})

		link = &fixture.Link{}
		mgr, err := ctrl.NewManager(link.Config(cluster.Config), ctrl.Options{Scheme: fixture.Scheme(), Metrics: metricsserver.Options{BindAddress: "0"}})
		Expect(err).NotTo(HaveOccurred())
		Expect(drain.Setup(mgr, fixture.Namespace)).To(Succeed())
		cluster.Go(mgr.Start)
	})

	AfterEach(func() {
		Expect(link.Requests()).NotTo(ContainElement(HaveField("Verb", HavePrefix("delete"))), "no pod is ever deleted")
	})

	It("empties a node for maintenance with no daemon, again after an uncordon, and gives it back", func() {
		cluster.RunPod("w1", "web")
		maintain()
		Eventually(w1).Should(beEmptied)
		Expect(cluster.Pods()).To(BeEmpty())

		cluster.RunPod("w1", "db")
		pdb := cluster.ProtectPods("db")
		cluster.Cordon("w1", false)
		Eventually(w1).Should(And(beBlockedBy("db-budget"), HaveField("Cordoned", true)))
		cluster.Delete(pdb)
		Eventually(w1).Should(beEmptied)

		release()
		Eventually(w1).Should(beGivenBack)
		Expect(cluster.Node("w1").Annotations).NotTo(HaveKey(mcfgv1.LastAppliedDrainAnnotation))
	})

	It("answers the daemon behind a maintenance's cordon, with no second drain", func() {
		maintain()
		Eventually(w1).Should(beEmptied)
		observer := cluster.Observe()
		cluster.RunPod("w1", "flasher")

		ask("drain-b")
		Eventually(w1).Should(BeDrained())
		ask("uncordon-b")
		Eventually(w1).Should(And(HaveField("LastDrain", BeEquivalentTo("uncordon-b")), beEmptied))
		Expect(cluster.Pods()).To(ConsistOf("flasher"))
		Expect(observer.History()).To(HaveEach(HaveField("Cordoned", ConsistOf("w1"))))

		release()
		Eventually(w1).Should(beGivenBack)
	})

	It("keeps the cordon for the daemon when the maintenance ends first", func() {
		ask("drain-b")
		Eventually(w1).Should(BeDrained())
		maintain()
		Eventually(w1).Should(beEmptied)
		release()
		Consistently(w1).Should(BeDrained())
		ask("uncordon-b")
		Eventually(w1).Should(beGivenBack)
	})

	It("leaves someone else's cordon after a maintenance", func() {
		cluster.Cordon("w1", true)
		maintain()
		Eventually(w1).Should(beEmptied)
		release()
		Eventually(w1).Should(HaveField("MaintenanceDrained", ""))
		Expect(w1().Cordoned).To(BeTrue())
	})

	It("drains no node for a maintenance that has no slot", func() {
		setSlots()
		maintain()
		Consistently(w1).Should(beGivenBack)
	})

	DescribeTable("lifts its cordon from a blocked drain", func(start, end func()) {
		cluster.RunPod("w1", "db")
		cluster.ProtectPods("db")
		start()
		Eventually(w1).Should(And(beBlockedBy("default/db"), beBlockedBy("db-budget")))
		end()
		Eventually(w1).Should(beGivenBack)
		Expect(cluster.Pods()).To(ConsistOf("db"))
	},
		Entry("when the maintenance goes", maintain, release),
		Entry("when the pool of a maintenance goes", maintain, func() { cluster.Delete(cluster.Pool("worker")) }),
		Entry("when the pool of an update goes", func() { ask("drain-b") }, func() { cluster.Delete(cluster.Pool("worker")) }),
	)

	It("keeps a node drained, though its pool has gone, until its update fails", func() {
		ask("drain-b")
		Eventually(w1).Should(BeDrained())
		cluster.Delete(cluster.Pool("worker"))
		Consistently(w1).Should(BeDrained())
		cluster.Annotate("w1", mcfgv1.StateAnnotation, string(mcfgv1.NodeDegraded))
		Eventually(w1).Should(And(beGivenBack, HaveField("LastDrain", BeEmpty())))
	})

	It("names the budgets of a pod that has two", func() {
		cluster.RunPod("w1", "db")
		cluster.ProtectPods("db")
		cluster.ProtectPods("db", func(b *policyv1.PodDisruptionBudget) { b.Name = "other" })
		maintain()
		Eventually(w1).Should(beBlockedBy("db-budget, other"))
	})

	DescribeTable("waits for a pod of waitForPods, names it and never evicts it", func(nodes int, left ...string) {
		if nodes == 1 {
			cluster.Delete(cluster.Node("w2"))
		}
		setPolicy(policySpec{WaitForPods: app("training")})
		job := cluster.RunPod("w1", "training")
		cluster.RunPod("w1", "web")
		ask("drain-b")
		Eventually(w1).Should(beBlockedBy("pod default/training matches waitForPods"))

		finish(job)
		Eventually(w1).Should(BeDrained())
		Expect(cluster.Pods()).To(ConsistOf(left))
	},
		Entry("while it evicts the others", 2, "training"),
		Entry("also in a cluster of one node", 1, "training", "web"),
	)

	It("evicts nothing under a waitForPods that makes no sense", func() {
		setPolicy(policySpec{WaitForPods: app("not a value")})
		cluster.RunPod("w1", "web")
		maintain()
		Eventually(w1).Should(beBlockedBy("RolloutPolicy worker: spec.waitForPods"))
		Expect(cluster.Pods()).To(ConsistOf("web"))
	})
})
