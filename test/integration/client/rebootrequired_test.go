package client_test

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/controller/maintenance"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/test/fixture"
)

var _ = Describe("A host's flag that it needs a reboot", func() {
	var (
		link   *fixture.Link
		policy *machinistv1.RolloutPolicy
	)
	raise := func(bootID string) { cluster.EditReport("w1", func(r *protocol.Report) { r.RebootRequired = bootID }) }
	lower := func() {
		cluster.EditReport("w1", func(r *protocol.Report) { r.RebootRequired = "" })
	}
	notes := func() map[string]string { return cluster.Node("w1").Annotations }

	BeforeEach(func() {
		link = &fixture.Link{}
		policy = &machinistv1.RolloutPolicy{ObjectMeta: metav1.ObjectMeta{Name: "worker"}, Spec: machinistv1.RolloutPolicySpec{RebootWhenRequired: true}}
		cluster.Create(fixture.Pool("worker"), policy, fixture.Node("w1", "worker"))
		mgr, err := ctrl.NewManager(link.Config(cluster.Config), ctrl.Options{Scheme: fixture.Scheme(), Metrics: metricsserver.Options{BindAddress: "0"}})
		Expect(err).NotTo(HaveOccurred())
		Expect(maintenance.SetupRebootRequired(mgr)).To(Succeed())
		cluster.Go(func(ctx context.Context) error { return mgr.Start(ctx) })
		raise("boot-1")
	})

	It("becomes one request, which goes when it is completed, however stale the cache", func() {
		request := awaitRequest(machinistv1.MaintenanceReboot)
		Expect(request.Spec).To(And(HaveField("NodeName", "w1"), HaveField("Requester", machinistv1.RebootRequiredRequester)))
		release := link.HoldWatch("nodes")
		answer(request, machinistv1.MaintenanceRebooting)
		lower()
		cluster.UntilIdle(requests).Should(HaveLen(1))

		answer(request, machinistv1.MaintenanceCompleted)
		Eventually(requests).Should(BeEmpty())
		cluster.UntilIdle(requests).Should(BeEmpty())
		release()

		raise("boot-2")
		Eventually(requests).Should(HaveLen(1))
	})

	It("is ignored once it has survived a reboot, until it has gone", func() {
		request := awaitRequest(machinistv1.MaintenanceReboot)
		raise("boot-2")
		answer(request, machinistv1.MaintenanceCompleted)
		Eventually(requests).Should(BeEmpty())
		Eventually(cluster.Events("w1")).Should(ContainElement("RebootStillRequired"))
		raise("boot-3")
		cluster.UntilIdle(requests).Should(BeEmpty())

		lower()
		Eventually(notes).ShouldNot(HaveKey(machinistv1.RebootRequiredIgnoredAnnotation))
		raise("boot-3")
		Eventually(requests).Should(HaveLen(1))
	})

	DescribeTable("loses a request whose reboot has not begun", func(change func()) {
		answer(awaitRequest(machinistv1.MaintenanceReboot), machinistv1.MaintenanceDraining)
		change()
		Eventually(requests).Should(BeEmpty())
	},
		Entry("when it goes", lower),
		Entry("when the policy goes", func() { cluster.Delete(policy) }),
		Entry("when the node goes", func() { cluster.Delete(fixture.Node("w1")) }),
		Entry("when the node is excluded", func() {
			cluster.EditNode("w1", func(n *corev1.Node) { n.Labels[machinistv1.ExcludeLabel] = "" })
		}),
		Entry("when a pool with no such policy takes the node", func() {
			cluster.EditNode("w1", func(n *corev1.Node) { n.Labels[fixture.RoleLabel("database")] = "" })
			cluster.Create(fixture.Pool("database"))
		}),
	)

	It("leaves a reboot that has begun, and other people's requests", func() {
		answer(awaitRequest(machinistv1.MaintenanceReboot), machinistv1.MaintenanceRebooting)
		cluster.Create(&machinistv1.NodeMaintenance{
			ObjectMeta: metav1.ObjectMeta{Name: "reboot-required-w2"},
			Spec:       machinistv1.NodeMaintenanceSpec{NodeName: "w2", Action: machinistv1.MaintenanceReboot},
		})
		cluster.Delete(policy)
		cluster.UntilIdle(requests).Should(HaveLen(2))
	})

	It("is served on a node with the longest of names", func() {
		node := fixture.Node("long", "worker")
		node.Name, node.Annotations = strings.Repeat("n.", 126)+"n", map[string]string{machinistv1.ReportAnnotation: `{"rebootRequired":"boot-1"}`}
		cluster.Create(node)
		Eventually(requests).Should(ContainElement(HaveField("Spec.NodeName", node.Name)))
	})
})
