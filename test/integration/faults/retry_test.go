package faults_test

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simnode"
)

type sender = func() (*http.Response, error)

// refuseNext fails the next count requests for a resource, and returns how many are left.
func refuseNext(m *Manager, count int32, verb, resource string, code int) func() int32 {
	var left atomic.Int32
	left.Store(count)
	m.Intercept(func(r fixture.Request, send sender) (*http.Response, error) {
		if r.Verb == verb && r.Resource == resource && left.Add(-1) >= 0 {
			return fixture.Refuse(code)
		}
		return send()
	})
	return func() int32 { return max(left.Load(), 0) }
}

var _ = Describe("A manager", func() {
	var manager *Manager

	BeforeEach(func() {
		cluster.AddNodes("w", 4)
		cluster.StartStandIn(simnode.StandIn{})
		manager = cluster.StartManager()
		cluster.AwaitUpdated("worker", 4)
	})

	DescribeTable("retries with no new event to wake it", func(verb, resource string, code int, logged OmegaMatcher) {
		cluster.Pause("worker", true)
		cluster.Change("worker", "one")
		left := refuseNext(manager, 6, verb, resource, code)
		cluster.Pause("worker", false)

		cluster.AwaitUpdated("worker", 4)
		Expect(left()).To(BeZero())
		Expect(manager.Errors()).To(logged)
	},
		Entry("a conflict on the pool, quietly", "update", "machineconfigpools/status", http.StatusConflict, BeEmpty()),
		Entry("a conflict on a node, quietly", "patch", "nodes", http.StatusConflict, BeEmpty()),
		Entry("a failed write to the pool", "update", "machineconfigpools/status", http.StatusInternalServerError, Not(BeEmpty())),
		Entry("a failed write to a node", "patch", "nodes", http.StatusServiceUnavailable, Not(BeEmpty())),
		Entry("a failed list of pods", "list", "pods", http.StatusInternalServerError, Not(BeEmpty())),
	)

	DescribeTable("backs off from a write that keeps failing", func(code int) {
		// Each pool and controller backs off by itself, so only one may be at work.
		cluster.AwaitUpdated("master", 0)
		cluster.AwaitIdle()
		var mu sync.Mutex
		var tries []time.Time
		manager.Intercept(func(r fixture.Request, send sender) (*http.Response, error) {
			if r.Resource != "machineconfigpools/status" || r.Name != "worker" {
				return send()
			}
			mu.Lock()
			defer mu.Unlock()
			tries = append(tries, time.Now())
			return fixture.Refuse(code)
		})
		cluster.SetReady("w1", corev1.ConditionFalse)

		// A lower bound, which a slow machine cannot break.
		const nth = 10
		var seen []time.Time
		Eventually(func() int { mu.Lock(); defer mu.Unlock(); seen = slices.Clone(tries); return len(seen) }).Should(BeNumerically(">=", nth))
		manager.Intercept(nil)
		Expect(seen[nth-1].Sub(seen[0])).To(BeNumerically(">", time.Second))
		Eventually(cluster.Status("worker")).Should(HaveNotice(mcfgv1.NoticeNotReady, "w1"))
	},
		Entry("with an error", http.StatusInternalServerError),
		Entry("with a conflict", http.StatusConflict),
	)

	It("finishes within the budget while requests fail, or land and report failure", func() {
		var mu sync.Mutex
		random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
		manager.Intercept(func(r fixture.Request, send sender) (*http.Response, error) {
			mu.Lock()
			roll := random.IntN(12)
			mu.Unlock()
			switch {
			case !r.IsWrite() || roll > 2:
				return send()
			case roll == 0:
				return fixture.Refuse(http.StatusInternalServerError)
			case roll == 1:
				return fixture.Refuse(http.StatusConflict)
			default:
				return fixture.LoseAnswer(send)
			}
		})
		observer := cluster.Observe()

		cluster.Change("worker", "one")
		cluster.AwaitUpdated("worker", 4)
		cluster.Revert("worker", "one")
		cluster.AwaitUpdated("worker", 4)
		Expect(observer.MostOut()).To(Equal(1))
		Expect(observer.Started()).To(HaveLen(8))
	})

	It("reports once what no retry can fix, and then makes no request", func() {
		observer := cluster.Observe()
		cluster.SetMaxUnavailable("worker", "most")
		cluster.Change("worker", "one")
		cluster.Create(fixture.MachineConfig("relative", "worker", fixture.File("etc/motd", "")))
		Eventually(cluster.Status("worker")).Should(HaveCondition(mcfgv1.PoolDegraded, true, `spec.maxUnavailable: "most"`, "relative"))

		cluster.AwaitIdle()
		Expect(slices.DeleteFunc(cluster.Events("worker")(), func(r string) bool { return r != "InvalidSpec" })).To(HaveLen(1))
		Expect(observer.Started()).To(BeEmpty())
		Expect(manager.Errors()).To(BeEmpty())

		cluster.SetMaxUnavailable("worker", "2")
		cluster.AwaitUpdated("worker", 4)
	})

	It("makes no request for heartbeats", func() {
		cluster.AwaitIdle()
		seen := len(manager.Requests())
		for range 10 {
			cluster.SetReady("w1", corev1.ConditionTrue)
		}
		cluster.UntilIdle(manager.Requests).Should(HaveLen(seen))
	})

	It("shares no state with another in the same process", func() {
		manager.Intercept(func(fixture.Request, sender) (*http.Response, error) {
			return fixture.Refuse(http.StatusInternalServerError)
		})
		other := cluster.StartManager()

		cluster.Change("worker", "one")
		cluster.AwaitUpdated("worker", 4)
		Expect(manager.Errors()).NotTo(BeEmpty())
		Expect(other.Errors()).To(BeEmpty())
	})
})
