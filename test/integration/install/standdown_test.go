package install_test

import (
	"context"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/kube/install"
	"github.com/machinist-dev/machinist/internal/manager"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simnode"
)

func crd(name string) *apiextensionsv1.CustomResourceDefinition {
	return &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func awaitGone(object client.Object) {
	GinkgoHelper()
	Eventually(func() error { return cluster.Client.Get(cluster.Ctx, client.ObjectKeyFromObject(object), object) }).Should(Satisfy(apierrors.IsNotFound))
}

func crds() []apiextensionsv1.CustomResourceDefinition {
	var list apiextensionsv1.CustomResourceDefinitionList
	Expect(cluster.Client.List(cluster.Ctx, &list)).To(Succeed())
	return list.Items
}

var _ = Describe("Beside OpenShift's operator", func() {
	BeforeEach(addOpenShift)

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
		missing := crd("rollbackreports.machinist.dev")
		cluster.Delete(missing)
		awaitGone(missing)
		for _, target := range []string{"deploy", "install", "uninstall"} {
			out, err := run("make", target, "KUBECTL="+KubectlPath())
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
		setFinalizers := func(list string) {
			Expect(cluster.Client.Patch(cluster.Ctx, crd(name), client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":`+list+`}}`)))).To(Succeed())
		}
		setFinalizers(`["example.com/slow"]`)
		cluster.Delete(crd(name))
		finish = sync.OnceFunc(func() {
			// The API server takes its own finalizer off once the objects are gone.
			Eventually(fixture.Read[apiextensionsv1.CustomResourceDefinition]).WithArguments(cluster.Ctx, cluster.Client, crd(name)).Should(HaveField("Finalizers", HaveLen(1)))
			setFinalizers("null")
			awaitGone(crd(name))
			installMachinist()
		})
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

	It("a node that is held for maintenance is not given back", func() {
		cluster.Create(&machinistv1.NodeMaintenance{
			ObjectMeta: metav1.ObjectMeta{Name: "firmware"}, Spec: machinistv1.NodeMaintenanceSpec{NodeName: "w1", Action: machinistv1.MaintenanceDrain},
		})
		Eventually(cluster.State("w1")).Should(HaveField("DrainedForMaintenance()", true))

		terminate("machineconfigpools.machineconfiguration.openshift.io")
		Expect(cluster.Client.DeleteAllOf(cluster.Ctx, &machinistv1.NodeMaintenance{})).To(Succeed())
		cluster.UntilIdle(cluster.State("w1")).Should(HaveField("DrainedForMaintenance()", true))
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

	It("no node gets a slot, until it is installed again", func() {
		cluster.Pause("worker", true)
		target = cluster.Change("worker", "one")
		observer := cluster.Observe()

		finish := terminate("rolloutpolicies.machinist.dev")
		cluster.Pause("worker", false)
		Eventually(cluster.Status("worker")).Should(HaveNotice(mcfgv1.NoticeUninstalling, "rolloutpolicies"))
		cluster.UntilIdle(observer.Started).Should(BeEmpty())

		finish()
		Expect(cluster.AwaitUpdated("worker", 2)).To(Equal(target))
	})
})
