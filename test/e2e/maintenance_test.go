//go:build e2e && linux

package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/test/fixture"
)

// maintenanceSpecs need a cluster of one worker, with Machinist deployed. They leave a config behind.
func maintenanceSpecs(c *cluster) {
	It("reboots once for a Reboot request and a pending config, and not while it is held for maintenance", func(ctx SpecContext) {
		node := c.Nodes[0]
		before := c.awaitPool(ctx, mcfgv1.WorkerPool, Not(BeEmpty()))
		o := c.observe(ctx)
		reboot := &machinistv1.NodeMaintenance{
			ObjectMeta: metav1.ObjectMeta{Name: "reboot"},
			Spec:       machinistv1.NodeMaintenanceSpec{NodeName: node.Name, Action: machinistv1.MaintenanceReboot},
		}

		By("machinist maintenance start")
		Expect(c.RunAsAdmin(ctx, machinistPath(), "maintenance", "start", node.Name, "--timeout=3m")).To(ContainSubstring("drained and yours"))
		Expect(c.Create(ctx, fixture.MachineConfig("70-pending", mcfgv1.WorkerPool, fixture.File("/etc/pending", "arrived")))).To(Succeed())
		Eventually(ctx, c.pool).WithArguments(mcfgv1.WorkerPool).ShouldNot(HaveField("Spec.Configuration.Name", before))
		Expect(c.Create(ctx, reboot)).To(Succeed())
		Consistently(ctx, onNode).WithArguments(node, "find /etc -maxdepth 1 -name pending").Should(BeEmpty())
		Expect(o.observations().Reboots).To(BeEmpty())

		By("machinist maintenance finish")
		Expect(c.RunAsAdmin(ctx, machinistPath(), "maintenance", "finish", node.Name)).To(ContainSubstring("Released"))
		c.kubectl(ctx, "wait", "nodemaintenance/reboot", "--for=condition=Completed", "--timeout=5m")
		c.awaitPool(ctx, mcfgv1.WorkerPool, Not(Equal(before)))

		Expect(onNode(ctx, node, "cat /etc/pending")).To(Equal("arrived"))
		Consistently(ctx, o.observations).Should(And(
			HaveField("Reboots", HaveLen(1)),
			HaveField("Cordoned", HaveLen(1)),
			HaveField("UnsafeReboots", BeEmpty()),
		))
		Expect(c.Delete(ctx, reboot)).To(Succeed())
		c.expectNothingForbidden()
	})
}
