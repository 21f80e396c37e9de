package render_test

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/render"
	"github.com/machinist-dev/machinist/test/fixture"
	"github.com/machinist-dev/machinist/test/integration/harness"
)

var _ = Describe("A rendered config", func() {
	const edit = `{"spec":{"kernelArguments":["quiet"]}}`

	// restored is a config of the pool worker as a backup would bring it.
	restored := func(text string) *mcfgv1.MachineConfig {
		GinkgoHelper()
		spec := fixture.Spec(fixture.File("/etc/motd", text))
		name, err := render.Name("worker", spec)
		Expect(err).NotTo(HaveOccurred())
		return &mcfgv1.MachineConfig{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
	}
	tryDeleting := func(name string) error {
		return cluster.Client.Delete(cluster.Ctx, stored(name), client.DryRunAll)
	}
	nodeAt := func(name, annotation, config string) *corev1.Node {
		node := fixture.Node(name)
		node.Annotations = map[string]string{annotation: config}
		return node
	}

	Context("with one manager", Ordered, ContinueOnFailure, func() {
		var m *harness.Manager
		BeforeAll(func() { m = serve(asManager()) })
		AfterAll(func() { m.Stop() })

		It("cannot be edited, nor deleted while a pool or a node names it", func() {
			Expect(tryPatch(stored(target()), edit)).To(beDenied("cannot be changed in a rendered config", "pool worker"))
			Expect(tryPatch(stored(target()), `{"metadata":{"labels":{"a":"b"}}}`)).To(Succeed())
			Expect(tryDeleting(target())).To(And(Satisfy(apierrors.IsForbidden), beDenied(target()+" is in use by pool worker")))
			Expect(cluster.Client.DeleteAllOf(cluster.Ctx, &mcfgv1.MachineConfig{}, client.MatchingLabels{"a": "b"})).To(beDenied("in use"))

			old := restored("old")
			cluster.Create(old, nodeAt("a", mcfgv1.CurrentConfigAnnotation, old.Name), nodeAt("b", mcfgv1.DesiredConfigAnnotation, old.Name))
			Expect(tryDeleting(old.Name)).To(beDenied("in use by node a, node b"))
			cluster.Delete(fixture.Node("a"))
			cluster.Delete(fixture.Node("b"))
			cluster.Delete(old)
		})

		It("can be created from a backup, or from another cluster's dump", func() {
			Expect(warningsOfTrying(restored("kept"))).To(BeEmpty())

			foreign := broken("rendered-worker-" + strings.Repeat("0", 32))
			foreign.Labels = nil
			Expect(warningsOfTrying(foreign)).To(ConsistOf(ContainSubstring("no pool merges it")))
			cluster.Create(foreign, nodeAt("a", mcfgv1.CurrentConfigAnnotation, foreign.Name))
			Expect(tryDeleting(foreign.Name)).To(Succeed(), "it cannot be read, so it is of no use")
		})
	})

	// No garbage collector runs here, so these make its requests.
	DescribeTable("goes with its pool, even while a node names it", func(policy metav1.DeletionPropagation, name string) {
		m := serve(asManager())
		Expect(client.IgnoreAlreadyExists(cluster.Client.Create(cluster.Ctx, fixture.Pool(name)))).To(Succeed())
		Eventually(cluster.Pool).WithArguments(name).Should(HaveField("Spec.Configuration.Name", Not(BeEmpty())))
		pool := cluster.Pool(name)
		DeferCleanup(release, pool)
		config := pool.Spec.Configuration.Name
		cluster.Create(nodeAt("a", mcfgv1.CurrentConfigAnnotation, config))
		Expect(tryDeleting(config)).To(beDenied("in use"))

		// The collector may come before the manager's cache, and before a new pool takes the config over.
		defer m.HoldWatch("machineconfigpools")()
		m.Intercept(refuseWrites)
		Expect(cluster.Client.Delete(cluster.Ctx, pool, client.PropagationPolicy(policy))).To(Succeed())
		if name == mcfgv1.WorkerPool {
			cluster.Create(fixture.Pool(name))
		}
		Expect(tryDeleting(config)).To(Succeed())
	},
		Entry("in the background", metav1.DeletePropagationBackground, "gpu"),
		Entry("in the foreground", metav1.DeletePropagationForeground, "gpu"),
		Entry("when the pool is made anew at once", metav1.DeletePropagationBackground, mcfgv1.WorkerPool),
	)

	It("goes with its CRD", func() {
		m := serve(asManager())
		Expect(tryDeleting(target())).To(beDenied("in use"))
		DeferCleanup(func() {
			m.Stop()
			options := envtest.CRDInstallOptions{Paths: []string{inRepository("config/crd/bases")}, MaxTime: time.Minute}
			Expect(envtest.InstallCRDs(cluster.Config, options)).Error().NotTo(HaveOccurred())
			Eventually(tryBroken).Should(Succeed())
		})

		out, err := cluster.Exec("", harness.KubectlPath(), "delete", "--timeout=90s", "crd", "machineconfigs."+mcfgv1.GroupName)
		Expect(err).NotTo(HaveOccurred(), out)
	})

	It("is restored, taken over and pruned by a manager that the webhook does not know by name", func() {
		first := asManager().StartManager()
		Eventually(target).ShouldNot(BeEmpty())
		first.Stop()
		Expect(tryPatch(stored(target()), edit)).To(Succeed())
		for i := range 12 {
			cluster.Create(restored(fmt.Sprint(i)))
		}

		// This one only serves, so that the webhook is in force for every write of the next.
		port := freePort()
		register(port)
		cluster.StartManager(onPort(port), func(m *harness.Manager) { m.Intercept(refuseWrites) })
		awaitWebhook()
		m := cluster.StartManager()

		Eventually(stored).WithArguments(target()).Should(HaveField("Spec.KernelArguments", BeEmpty()))
		Eventually(func() (owned []string, err error) {
			var configs mcfgv1.MachineConfigList
			err = cluster.Client.List(cluster.Ctx, &configs)
			for _, config := range configs.Items {
				if metav1.IsControlledBy(&config, cluster.Pool("worker")) {
					owned = append(owned, config.Name)
				}
			}
			return owned, err
		}).Should(HaveLen(10))
		Eventually(m.Lines).Should(ContainElement(ContainSubstring("Deleted an old rendered config")))
		Expect(m.Errors()).To(BeEmpty())
	})
})

// refuseWrites keeps a manager's controllers from changing configs and pools.
func refuseWrites(r fixture.Request, send func() (*http.Response, error)) (*http.Response, error) {
	if r.IsWrite() && strings.HasPrefix(r.Resource, "machineconfig") {
		return fixture.Refuse(http.StatusInternalServerError)
	}
	return send()
}
