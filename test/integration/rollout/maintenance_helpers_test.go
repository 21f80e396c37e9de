package rollout_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simnode"
)

const (
	pending   = machinistv1.MaintenancePending
	draining  = machinistv1.MaintenanceDraining
	ready     = machinistv1.MaintenanceReady
	rebooting = machinistv1.MaintenanceRebooting
	completed = machinistv1.MaintenanceCompleted
)

type option func(*machinistv1.NodeMaintenanceSpec)

func reboot(spec *machinistv1.NodeMaintenanceSpec)   { spec.Action = machinistv1.MaintenanceReboot }
func holdPool(spec *machinistv1.NodeMaintenanceSpec) { spec.HoldPool = true }

func request(name, node string, options ...option) *machinistv1.NodeMaintenance {
	m := &machinistv1.NodeMaintenance{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       machinistv1.NodeMaintenanceSpec{NodeName: node, Action: machinistv1.MaintenanceDrain, Requester: "firmware"},
	}
	for _, apply := range options {
		apply(&m.Spec)
	}
	return m
}

func ask(name, node string, options ...option) {
	GinkgoHelper()
	cluster.Create(request(name, node, options...))
}

func release(name string) {
	GinkgoHelper()
	cluster.Delete(request(name, ""))
}

func statusOf(name string) func() machinistv1.NodeMaintenanceStatus {
	return func() machinistv1.NodeMaintenanceStatus {
		m := &machinistv1.NodeMaintenance{}
		Expect(cluster.Client.Get(cluster.Ctx, client.ObjectKey{Name: name}, m)).To(Succeed())
		return m.Status
	}
}

// beIn matches a phase, together with the Ready condition that goes with it.
func beIn(phase machinistv1.MaintenancePhase) types.GomegaMatcher {
	status := metav1.ConditionTrue
	if phase == pending || phase == draining {
		status = metav1.ConditionFalse
	}
	return And(HaveField("Phase", phase), HaveField("Conditions", ContainElement(And(HaveField("Type", "Ready"), HaveField("Status", status)))))
}

func waitFor(reason, part string) types.GomegaMatcher {
	return HaveField("Conditions", ContainElement(And(
		HaveField("Type", "Ready"), HaveField("Status", metav1.ConditionFalse), HaveField("Reason", reason), HaveField("Message", ContainSubstring(part)))))
}

// beFree matches the state of a node that has nothing left of any maintenance.
func beFree() types.GomegaMatcher {
	return And(HaveField("Cordoned", false), HaveField("Maintenance", ""), HaveField("HeldBy", ""), HaveField("MidUpdate()", false))
}

func boots(node string) func() string {
	return func() string { return cluster.Node(node).Annotations[simnode.Boots] }
}

// startWorkers brings up a pool of workers, and returns its manager and its config.
func startWorkers(nodes int, standIn simnode.StandIn, prepare ...func(*harness.Manager)) (*harness.Manager, string) {
	GinkgoHelper()
	cluster.AddNodes("w", nodes)
	cluster.StartStandIn(standIn)
	manager := cluster.StartManager(prepare...)
	return manager, cluster.AwaitUpdated("worker", nodes)
}
