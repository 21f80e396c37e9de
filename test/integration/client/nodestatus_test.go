package client_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simnode"
)

var _ = Describe("A MachineConfigNode", func() {
	var manager *Manager
	var first string
	updated := beInPhase(mcfgv1.NodePhaseUpdated, mcfgv1.AssessmentCompleted)
	stopAt := func(phase machinistv1.Phase) { cluster.Annotate("w1", simnode.StopAt, string(phase)) }

	BeforeEach(func() {
		cluster.AddNodes("w", 2)
		cluster.StartStandIn(simnode.StandIn{Trials: true})
		manager = cluster.StartManager(withNodeStatus)
		first = cluster.AwaitUpdated("worker", 2)
		Eventually(nodeReport("w1")).Should(updated)
		Eventually(nodeReport("w2")).Should(updated)
	})

	It("follows an update from the pause to its end, with an event for each step", func() {
		cluster.Pause("worker", true)
		target := cluster.Change("worker", "one")
		Eventually(nodeReport("w1")).Should(And(
			beInPhase(mcfgv1.NodePhasePaused, mcfgv1.AssessmentExcluded), haveNodeCondition(mcfgv1.NodeConditionUpdated, metav1.ConditionFalse),
			HaveField("Spec.ConfigVersion.Desired", target),
			HaveField("Status.ConfigVersion", mcfgv1.NodeConfigVersion{Current: first, Desired: first}),
		))

		stopAt(machinistv1.PhaseRebooting)
		cluster.Pause("worker", false)
		Eventually(nodeReport("w1")).Should(And(
			beInPhase(mcfgv1.NodePhaseRebooting, mcfgv1.AssessmentProgressing),
			haveNodeCondition(mcfgv1.StepDrained, metav1.ConditionTrue), haveNodeCondition(mcfgv1.StepRebootedNode, metav1.ConditionUnknown),
		))
		Eventually(nodeReport("w2")).Should(And(
			beInPhase(mcfgv1.NodePhasePending, mcfgv1.AssessmentOutdated), HaveField("Status.EstToComplete", BeNil())))

		stopAt(machinistv1.PhaseConfirming)
		Eventually(nodeReport("w1")).Should(And(
			beInPhase(mcfgv1.NodePhaseConfirming, mcfgv1.AssessmentProgressing), haveNodeCondition(mcfgv1.StepRebootedNode, metav1.ConditionTrue)))

		stopAt("")
		Eventually(nodeReport("w1")).Should(And(updated,
			haveNodeCondition(mcfgv1.NodeConditionUpdated, metav1.ConditionTrue), haveNodeCondition(mcfgv1.StepRebootedNode, metav1.ConditionFalse),
			HaveField("Status.ConfigVersion", mcfgv1.NodeConfigVersion{Current: target, Desired: target}),
		))
		Eventually(cluster.Events("w1")).Should(ContainElements("UpdateStarted", "Rebooting", "Confirming", "Updated"))
		cluster.AwaitUpdated("worker", 2)
		Expect(cluster.Status("worker")().Pace).To(And(HaveField("DrainedSeconds", HaveLen(2)), HaveField("InPlaceSeconds", BeEmpty())))
		Expect(manager.Errors()).To(BeEmpty())
	})

	It("times a return in place as such, though an earlier drain led to that config", func() {
		drained := cluster.Change("worker", "one")
		cluster.AwaitUpdated("worker", 2)
		cluster.Annotate("w1", simnode.Silent, "true")
		cluster.Annotate("w2", simnode.Silent, "true")
		arriveInPlace := func(config string) {
			for _, name := range []string{"w1", "w2"} {
				Eventually(cluster.State(name)).Should(HaveField("Desired", config))
				cluster.Annotate(name, mcfgv1.CurrentConfigAnnotation, config)
			}
			cluster.AwaitUpdated("worker", 2)
		}
		arriveInPlace(cluster.Change("worker", "two"))
		Expect(cluster.Revert("worker", "two")).To(Equal(drained))
		arriveInPlace(drained)
		Expect(cluster.Status("worker")().Pace).To(And(HaveField("DrainedSeconds", HaveLen(2)), HaveField("InPlaceSeconds", HaveLen(4))))
	})

	It("estimates from the pace of its pool", func() {
		Eventually(func() error {
			pool := cluster.Pool("worker")
			pool.Status.Pace.DrainedSeconds = []int32{60, 3600, 90000}
			return cluster.Client.Status().Update(cluster.Ctx, pool)
		}).Should(Succeed())
		stopAt(machinistv1.PhaseRebooting)
		cluster.Change("worker", "one")

		Eventually(nodeReport("w1")).Should(And(
			beInPhase(mcfgv1.NodePhaseRebooting, mcfgv1.AssessmentProgressing), HaveField("Status.EstToComplete", Not(BeNil()))))
		status, admitted := nodeReport("w1")().Status, cluster.Status("worker")().Slots[0].Since
		Expect(status.Since.Add(status.EstToComplete.Duration)).To(BeTemporally("==", admitted.Add(time.Hour)))
	})

	It("says who rolled back, and why the others wait", func() {
		cluster.Pause("worker", true)
		cluster.Annotate("w1", simnode.RollBack, cluster.Change("worker", "bad"))
		stopAt(machinistv1.PhaseConfirming)
		cluster.Pause("worker", false)
		// The halt then reaches w2's report by itself, with no change of the pool's spec.
		Eventually(nodeReport("w2")).Should(beInPhase(mcfgv1.NodePhasePending, mcfgv1.AssessmentOutdated))
		cluster.AwaitIdle()
		stopAt("")

		Eventually(nodeReport("w1")).Should(And(
			beInPhase(mcfgv1.NodePhaseRolledBack, mcfgv1.AssessmentDegraded), haveNodeCondition(mcfgv1.NodeConditionNodeDegraded, metav1.ConditionTrue),
			HaveField("Status.Message", ContainSubstring(simnode.RollbackReason)),
		))
		Eventually(nodeReport("w2")).Should(HaveField("Status.Message", "The rollout is halted by a rollback on w1"))
		Eventually(cluster.Events("w1")).Should(ContainElement("RolledBack"))
		Expect(cluster.Status("worker")().Pace).To(BeZero())
	})

	It("follows the version of the current config", func() {
		cluster.AwaitIdle()
		Eventually(func() error {
			config := &mcfgv1.ControllerConfig{}
			Expect(cluster.Client.Get(cluster.Ctx, client.ObjectKey{Name: mcfgv1.ControllerConfigName}, config)).To(Succeed())
			metav1.SetMetaDataAnnotation(&config.ObjectMeta, mcfgv1.ReleaseImageVersionAnnotation, "4.2")
			return cluster.Client.Update(cluster.Ctx, config)
		}).Should(Succeed())
		Eventually(nodeReport("w1")).Should(HaveField("Status.Version", "4.2"))
		Eventually(nodeReport("w2")).Should(HaveField("Status.Version", "4.2"))
	})

	It("is written only on change, also by a new manager", func() {
		cluster.AwaitIdle()
		manager.Stop()
		next := cluster.StartManager(withNodeStatus)
		cluster.SetReady("w1", corev1.ConditionTrue)
		cluster.Annotate("w1", "example.com/other", "x")
		cluster.SetMaxUnavailable("worker", "2")
		cluster.SetReady("w2", corev1.ConditionFalse)

		Eventually(nodeReport("w2")).Should(And(
			beInPhase(mcfgv1.NodePhaseUpdated, mcfgv1.AssessmentUnavailable), haveNodeCondition(mcfgv1.NodeConditionAvailable, metav1.ConditionFalse)))
		cluster.AwaitIdle()
		Expect(reportWrites(next)).To(HaveEach(HaveField("Name", "w2")))
	})

	It("is restored after an edit or a deletion", func() {
		Eventually(func() error {
			edited := nodeReport("w1")()
			edited.Spec.Pool.Name = "other"
			return cluster.Client.Update(cluster.Ctx, edited)
		}).Should(Succeed())
		cluster.Delete(nodeReport("w2")())
		Eventually(reportsByPool).Should(Equal(map[string]int{"worker": 2}))
		Expect(nodeReport("w1")().Spec.Pool.Name).To(Equal("worker"))
	})

	It("goes with its node, also while no manager runs", func() {
		Expect(nodeReport("w1")().OwnerReferences).To(ConsistOf(HaveField("UID", cluster.Node("w1").UID)))
		cluster.Delete(cluster.Node("w1"))
		Eventually(nodeReport("w1")).Should(HaveField("Name", ""))

		manager.Stop()
		cluster.Delete(cluster.Node("w2"))
		cluster.StartManager(withNodeStatus)
		Eventually(nodeReport("w2")).Should(HaveField("Name", ""))
	})

	It("has no phase for a node that two pools select", func() {
		cluster.Create(fixture.Pool("gpu"), fixture.Pool("edge"), fixture.Node("both", "gpu", "edge"))
		Eventually(nodeReport("both")).Should(And(
			beInPhase("", mcfgv1.AssessmentExcluded), HaveField("Spec.Pool.Name", mcfgv1.NotYetSet),
			HaveField("Status.Message", ContainSubstring("edge, gpu")),
		))
	})
})
