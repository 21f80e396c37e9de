package install_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/kube/install"
	"github.com/machinist-dev/machinist/internal/manager"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simnode"
)

func crds() []apiextensionsv1.CustomResourceDefinition {
	var list apiextensionsv1.CustomResourceDefinitionList
	Expect(cluster.Client.List(cluster.Ctx, &list)).To(Succeed())
	return list.Items
}

var _ = Describe("Beside OpenShift's operator", func() {
	BeforeEach(func() { installMachinist(); addOpenShift() })

	It("the manager, with its own role, refuses to run", func() {
		config := rest.CopyConfig(cluster.Config)
		config.Impersonate.UserName = managerUser
		// A manager that does not refuse runs until its context ends.
		ctx, cancel := context.WithTimeout(cluster.Ctx, time.Minute)
		defer cancel()
		Eventually(manager.Run).WithArguments(ctx, config, manager.Options{Namespace: fixture.Namespace, Logger: GinkgoLogr}).
			Should(MatchError(install.ErrOpenShift))
		Expect(cluster.Pool("worker").UID).To(BeEmpty())
	})

	It("make touches no CRD", func() {
		kubectl("delete", "crd", "machineconfignodes.machineconfiguration.openshift.io")
		DeferCleanup(func() { installMachinist() })
		for _, target := range []string{"deploy", "install", "uninstall"} {
			out, err := run("make", target, "KUBECTL="+kubectlPath())
			Expect(err).To(HaveOccurred())
			Expect(out).To(ContainSubstring("runs OpenShift's Machine Config Operator"))
			Expect(crds()).To(HaveLen(len(install.Kinds()) - 1))
		}
	})
})

var _ = Describe("While a CRD is being deleted", func() {
	var target string

	// terminate deletes a CRD's objects, and keeps it from going until the spec ends.
	terminate := func(name string) (finish func()) {
		kubectl("patch", "crd", name, "--type=merge", `--patch={"metadata":{"finalizers":["example.com/slow"]}}`)
		kubectl("delete", "crd", name, "--wait=false")
		finished := false
		finish = func() {
			if !finished {
				finished = true
				kubectl("patch", "crd", name, "--type=merge", `--patch={"metadata":{"finalizers":null}}`)
				kubectl("wait", "--for=delete", "--timeout=5m", "crd", name)
				installMachinist()
			}
		}
		DeferCleanup(finish)
		return finish
	}

	BeforeEach(func() {
		cluster.AddNodes("w", 2)
		cluster.StartStandIn(simnode.StandIn{})
		cluster.StartManager()
		cluster.AwaitUpdated("worker", 2)
	})

	It("the loss of its objects is not rendered", func() {
		empty := cluster.Pool("worker").Spec.Configuration.Name
		cluster.Create(fixture.KubeletConfig("pods", `{"maxPods":200}`, "worker"))
		Eventually(func() string { return cluster.Pool("worker").Spec.Configuration.Name }).ShouldNot(Equal(empty))
		target = cluster.AwaitUpdated("worker", 2)

		terminate("kubeletconfigs.machineconfiguration.openshift.io")
		Eventually(cluster.Status("worker")).Should(HaveCondition(mcfgv1.PoolRenderWaiting, true, "kubeletconfigs", "being deleted"))
		Expect(cluster.Pool("worker").Spec.Configuration.Name).To(Equal(target))
	})

	It("a node that is lent out is not given back", func() {
		cluster.Create(&machinistv1.NodeMaintenance{
			ObjectMeta: metav1.ObjectMeta{Name: "firmware"}, Spec: machinistv1.NodeMaintenanceSpec{NodeName: "w1", Action: machinistv1.MaintenanceDrain},
		})
		Eventually(cluster.State("w1")).Should(HaveField("DrainedForMaintenance()", true))

		terminate("machineconfigpools.machineconfiguration.openshift.io")
		kubectl("delete", "nodemaintenances", "--all")
		Consistently(cluster.State("w1"), 5*time.Second).Should(HaveField("DrainedForMaintenance()", true))
	})

	It("a pod that a lost RolloutPolicy waited for is not evicted", func() {
		job := cluster.RunPod("w1", "training")
		cluster.Create(&machinistv1.RolloutPolicy{
			ObjectMeta: metav1.ObjectMeta{Name: "worker"},
			Spec:       machinistv1.RolloutPolicySpec{WaitForPods: &metav1.LabelSelector{MatchLabels: job.Labels}},
		}, &machinistv1.NodeMaintenance{
			ObjectMeta: metav1.ObjectMeta{Name: "firmware"}, Spec: machinistv1.NodeMaintenanceSpec{NodeName: "w1", Action: machinistv1.MaintenanceDrain},
		})
		Eventually(cluster.State("w1")).Should(HaveField("DrainBlocked", ContainSubstring("waitForPods")))

		terminate("rolloutpolicies.machinist.dev")
		Eventually(cluster.State("w1")).ShouldNot(HaveField("DrainBlocked", ContainSubstring("waitForPods")))
		Expect(cluster.Pods()).To(ConsistOf("training"))
		Expect(cluster.State("w1")().DrainBlocked).To(ContainSubstring("RolloutPolicy worker: it is missing"))
	})

	It("no node is admitted, until it is installed again", func() {
		cluster.Pause("worker", true)
		target = cluster.Change("worker", "one")
		observer := cluster.Observe()

		finish := terminate("rolloutpolicies.machinist.dev")
		cluster.Pause("worker", false)
		Eventually(cluster.Status("worker")).Should(HaveNotice(mcfgv1.NoticeUninstalling, "rolloutpolicies"))
		Consistently(observer.Started).Should(BeEmpty())

		finish()
		Expect(cluster.AwaitUpdated("worker", 2)).To(Equal(target))
	})
})
