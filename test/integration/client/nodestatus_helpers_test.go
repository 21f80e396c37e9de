package client_test

import (
	"slices"
	"strings"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/test/fixture"
	"github.com/machinist-dev/machinist/test/integration/harness"
)

func withNodeStatus(m *harness.Manager) { m.Timings.StatusBatch = harness.Timings().StatusBatch }

// nodeReport returns a reader of a MachineConfigNode, which is empty if there is none.
func nodeReport(name string) func() *mcfgv1.MachineConfigNode {
	return func() *mcfgv1.MachineConfigNode {
		report := &mcfgv1.MachineConfigNode{}
		Expect(client.IgnoreNotFound(cluster.Client.Get(cluster.Ctx, client.ObjectKey{Name: name}, report))).To(Succeed())
		return report
	}
}

// reportsByPool counts the reports that are complete, by their pool.
func reportsByPool() map[string]int {
	var reports mcfgv1.MachineConfigNodeList
	Expect(cluster.Client.List(cluster.Ctx, &reports)).To(Succeed())
	counts := map[string]int{}
	for _, r := range reports.Items {
		if r.Status.ObservedGeneration == r.Generation && r.Spec.ConfigVersion.Desired != mcfgv1.NotYetSet {
			counts[r.Status.PoolResource.Name]++
		}
	}
	return counts
}

func beInPhase(phase mcfgv1.NodePhase, assessment mcfgv1.Assessment) OmegaMatcher {
	return HaveField("Status", And(HaveField("Phase", phase), HaveField("Assessment", assessment)))
}

func haveNodeCondition(condition string, status metav1.ConditionStatus) OmegaMatcher {
	return HaveField("Status.Conditions", ContainElement(And(HaveField("Type", condition), HaveField("Status", status))))
}

func isReportWrite(r fixture.Request) bool {
	return r.IsWrite() && strings.HasPrefix(r.Resource, "machineconfignodes")
}

func reportWrites(m *harness.Manager) []fixture.Request {
	return slices.DeleteFunc(m.Requests(), func(r fixture.Request) bool { return !isReportWrite(r) })
}
