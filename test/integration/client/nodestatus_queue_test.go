package client_test

import (
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/controller/defaults"
	"github.com/machinist-dev/machinist/internal/controller/nodestatus"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
)

// startNodeStatus starts a manager that has only that controller.
func startNodeStatus() *Manager {
	GinkgoHelper()
	m := &Manager{}
	mgr, err := ctrl.NewManager(m.Config(cluster.Config), ctrl.Options{
		Scheme: cluster.Client.Scheme(), Logger: m.Logger(GinkgoWriter), Metrics: metricsserver.Options{BindAddress: "0"},
	})
	Expect(err).NotTo(HaveOccurred())
	Expect(nodestatus.Setup(mgr, Timings())).To(Succeed())
	m.Stop = cluster.Go(mgr.Start)
	return m
}

// No daemon runs on these nodes and nothing writes to them, so no event of their
// own can make up for a reconcile that is lost.
var _ = Describe("The reconcile of all nodes", func() {
	var manager *Manager

	selectRole := func(role string) {
		cluster.EditPool("custom", func(p *mcfgv1.MachineConfigPool) {
			p.Spec.NodeSelector = &metav1.LabelSelector{MatchLabels: map[string]string{fixture.RoleLabel(role): ""}}
		})
	}
	// refuse fails the writes to reports that are picked, and counts them.
	refuse := func(code int, picked func(fixture.Request) bool) (count func() int32) {
		var refused atomic.Int32
		manager.Intercept(func(r fixture.Request, send func() (*http.Response, error)) (*http.Response, error) {
			if !isReportWrite(r) || !picked(r) {
				return send()
			}
			refused.Add(1)
			return fixture.Refuse(code)
		})
		return refused.Load
	}
	named := func(names ...string) func(fixture.Request) bool {
		return func(r fixture.Request) bool { return slices.Contains(names, r.Name) }
	}

	BeforeEach(func() {
		cluster.AddNodes("a", 6, "a")
		cluster.AddNodes("b", 2, "b")
		for _, pool := range append(defaults.Objects(), fixture.Pool("custom")) {
			if pool, ok := pool.(*mcfgv1.MachineConfigPool); ok {
				pool.Spec.Configuration.Name = "rendered-" + pool.Name
				cluster.Create(pool)
			}
		}
		manager = startNodeStatus()
		Eventually(reportsByPool).Should(Equal(map[string]int{"worker": 8}))
		cluster.AwaitIdle()
	})

	It("moves the nodes that a selector moves, and writes to no others", func() {
		seen := len(reportWrites(manager))
		selectRole("a")
		Eventually(reportsByPool).Should(Equal(map[string]int{"worker": 2, "custom": 6}))
		Expect(reportWrites(manager)[seen:]).To(HaveEach(HaveField("Name", HavePrefix("a"))))

		cluster.Delete(cluster.Pool("custom"))
		Eventually(reportsByPool).Should(Equal(map[string]int{"worker": 8}))
	})

	DescribeTable("is what is retried after a failure halfway", func(code int, logged OmegaMatcher) {
		refused := refuse(code, named("a2", "a4", "a6"))
		selectRole("a")
		Eventually(reportsByPool).Should(Equal(map[string]int{"worker": 5, "custom": 3}))
		Eventually(refused).Should(BeNumerically(">", 9))

		manager.Intercept(nil)
		Eventually(reportsByPool).Should(Equal(map[string]int{"worker": 2, "custom": 6}))
		Expect(manager.Errors()).To(logged)
	},
		Entry("with an error", http.StatusInternalServerError, HaveEach(ContainSubstring(`"scope"="all nodes"`))),
		Entry("with a conflict", http.StatusConflict, BeEmpty()),
	)

	It("reports the cluster as it is by then, and not the change that failed", func() {
		refused := refuse(http.StatusServiceUnavailable, named("a1", "a2", "a3", "b1", "b2"))
		selectRole("a")
		Eventually(reportsByPool).Should(Equal(map[string]int{"worker": 5, "custom": 3}))
		selectRole("b")
		Eventually(reportsByPool).Should(Equal(map[string]int{"worker": 8}))
		Eventually(refused).Should(BeNumerically(">", refused()+2))

		manager.Intercept(nil)
		Eventually(reportsByPool).Should(Equal(map[string]int{"worker": 6, "custom": 2}))
		Expect(nodeReport("b1")().Spec.Pool.Name).To(Equal("custom"))
	})

	// With controller-runtime's own backoff, these tries would take 164 s.
	It("keeps trying at a steady rate, however long it has failed", func() {
		if testing.Short() {
			Skip("the real backoff takes a minute")
		}
		refused := refuse(http.StatusInternalServerError, named("a1"))
		selectRole("a")
		Eventually(refused, 150*time.Second).Should(BeNumerically(">=", 16))

		manager.Intercept(nil)
		Eventually(nodeReport("a1")).Should(HaveField("Spec.Pool.Name", "custom"))
	})

	It("is made by each manager for itself", func() {
		refused := refuse(http.StatusInternalServerError, func(fixture.Request) bool { return true })
		selectRole("a")
		Eventually(refused).ShouldNot(BeZero())

		other := startNodeStatus()
		Eventually(reportsByPool).Should(Equal(map[string]int{"worker": 2, "custom": 6}))
		selectRole("b")
		Eventually(reportsByPool).Should(Equal(map[string]int{"worker": 6, "custom": 2}))
		Expect(other.Errors()).To(BeEmpty())
	})
})
