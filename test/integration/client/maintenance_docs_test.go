package client_test

import (
	"context"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/yaml"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/test/fixture"
	"github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simnode"
)

// block returns the code on the page that begins with those words.
func block(beginning string) string {
	GinkgoHelper()
	_, rest, found := strings.Cut(harness.RepositoryFile("docs/guides/maintenance.md"), beginning)
	Expect(found).To(BeTrue(), beginning)
	code, _, _ := strings.Cut(rest, "```")
	return beginning + code
}

var _ = Describe("The page on maintenance", func() {
	It("shows the example that is compiled", func() {
		Expect(harness.RepositoryFile("test/integration/client/example_test.go")).To(HaveSuffix(block("// Flasher")))
	})

	DescribeTable("has valid samples", func(file string) {
		request := &machinistv1.NodeMaintenance{}
		Expect(yaml.UnmarshalStrict([]byte(harness.RepositoryFile("config/samples/"+file)), request)).To(Succeed())
		cluster.Create(request)
	}, Entry(nil, "node-drain.yaml"), Entry(nil, "node-reboot.yaml"))

	Context("with a manager, and a user who has only its role", func() {
		const user = "operator"
		BeforeEach(func() {
			role, err := fixture.UserRole("machinist-maintenance-requester")
			Expect(err).NotTo(HaveOccurred())
			role.Name = user
			binding := &rbacv1.ClusterRoleBinding{
				ObjectMeta: metav1.ObjectMeta{Name: role.Name},
				RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
				Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
			}
			cluster.Create(role, binding)
			DeferCleanup(func() { cluster.Delete(binding); cluster.Delete(role) })
			cluster.AddNodes("w", 2, "worker")
			cluster.StartManager()
			cluster.StartStandIn(simnode.StandIn{})
			cluster.AwaitUpdated("worker", 2)
		})
		cordoned := func() (names []string) {
			for _, name := range []string{"w1", "w2"} {
				if cluster.Node(name).Spec.Unschedulable {
					names = append(names, name)
				}
			}
			return names
		}

		It("has an example that flashes each node while it alone is drained", func() {
			as := rest.CopyConfig(cluster.Config)
			as.Impersonate.UserName = user
			mgr, err := ctrl.NewManager(as, ctrl.Options{
				Scheme: fixture.Scheme(), Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
			})
			Expect(err).NotTo(HaveOccurred())
			flashes := map[string]*atomic.Int32{"w1": {}, "w2": {}}
			Expect((&Flasher{
				Client: mgr.GetClient(), Live: mgr.GetAPIReader(),
				Outdated: func(_ context.Context, n *corev1.Node) (bool, error) { return flashes[n.Name].Load() == 0, nil },
				Flash: func(_ context.Context, n *corev1.Node) error {
					defer GinkgoRecover()
					Expect(cordoned()).To(ConsistOf(n.Name))
					flashes[n.Name].Add(1)
					return nil
				},
			}).Setup(mgr)).To(Succeed())
			cluster.Go(mgr.Start)

			Eventually(func() []int32 { return []int32{flashes["w1"].Load(), flashes["w2"].Load()} }).Should(HaveEach(BeEquivalentTo(1)))
			Eventually(requests).Should(BeEmpty())
			Eventually(cordoned).Should(BeEmpty())
		})

		It("has commands that wait for the budget, and say so", func() {
			machinistMaintenance("start w1 --as "+user).exits(0, "drained and yours", "--as="+user)
			second := machinistMaintenance("run w2 --as "+user, "false")
			Eventually(second.err.Contents).Should(MatchRegexp("Pending: .*w1"))
			Expect(cordoned()).To(ConsistOf("w1"))

			machinistMaintenance("finish w1 --as " + user).exits(0)
			second.exits(1, "still yours")
			Expect(cordoned()).To(ConsistOf("w2"))
			machinistMaintenance("finish w2 --as " + user).exits(0)
			Eventually(cordoned).Should(BeEmpty())
		})
	})
})
