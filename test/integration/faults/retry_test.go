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
)

var _ = Describe("A manager", func() {
	BeforeEach(func() { startPlain(2) })

	DescribeTable("retries with no new event to wake it", func(refusals map[string]int, logged OmegaMatcher) {
		cluster.Pause("worker", true)
		cluster.Change("worker", "one")
		var mu sync.Mutex
		refused := map[string]int{}
		manager.Intercept(func(r fixture.Request, send sender) (*http.Response, error) {
			request := r.Verb + " " + r.Resource
			mu.Lock()
			code := refusals[request]
			refuse := code != 0 && refused[request] < 5
			if refuse {
				refused[request]++
			}
			mu.Unlock()
			if refuse {
				return fixture.Refuse(code)
			}
			return send()
		})
		cluster.Pause("worker", false)

		cluster.AwaitUpdated("worker", 2)
		manager.Stop()
		Expect(refused).To(And(HaveLen(len(refusals)), HaveEach(5)))
		Expect(manager.Errors()).To(logged)
	},
		Entry("a conflict on the pool, quietly", map[string]int{"update machineconfigpools/status": http.StatusConflict}, BeEmpty()),
		Entry("a conflict on a node, quietly", map[string]int{"patch nodes": http.StatusConflict}, BeEmpty()),
		Entry("a failed write to the pool, and then a failed list of pods",
			map[string]int{"update machineconfigpools/status": http.StatusInternalServerError, "list pods": http.StatusInternalServerError}, Not(BeEmpty())),
		Entry("a failed write to a node", map[string]int{"patch nodes": http.StatusServiceUnavailable}, Not(BeEmpty())),
	)

	It("backs off from a write that keeps failing, with an error or a conflict", func() {
		for node, code := range map[string]int{"w1": http.StatusInternalServerError, "w2": http.StatusConflict} {
			// Each pool and controller backs off by itself, so only one may be at work.
			cluster.AwaitIdle()
			tries := RecordTimes(&manager.Link,
				func(r fixture.Request) bool { return r.Resource == "machineconfigpools/status" && r.Name == "worker" },
				func(fixture.Request, sender) (*http.Response, error) { return fixture.Refuse(code) })
			cluster.SetReady(node, corev1.ConditionFalse)

			// The waits double from 10 ms, and the Node's event may cut two short.
			// This is a lower bound, which a slow machine cannot break.
			Expect(tries.Span(8)).To(BeNumerically(">=", 310*time.Millisecond))
			manager.Intercept(nil)
			Eventually(status).Should(HaveNotice(mcfgv1.NoticeNotReady, node))
		}
	})

	DescribeTable("waits for as long as a throttled request is told to", func(verb, resource string) {
		cluster.RunPod("w1", "app")
		var throttled atomic.Bool
		tries := RecordTimes(&manager.Link,
			func(r fixture.Request) bool { return r.Verb == verb && r.Resource == resource },
			func(_ fixture.Request, send sender) (*http.Response, error) {
				if throttled.Swap(true) {
					return send()
				}
				return fixture.Throttle(1)
			})
		cluster.Change("worker", "one")
		// A lower bound again, and much longer than a drain's poll.
		Expect(tries.Span(2)).To(BeNumerically(">=", time.Second))
	},
		Entry("an eviction", "create", "pods/eviction"),
		Entry("the list of a node's pods", "list", "pods"),
	)

	It("finishes within the budget while requests fail, or land and report failure", func() {
		var mu sync.Mutex
		random := rand.New(rand.NewPCG(1, 0))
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

		cluster.Change("worker", "one")
		cluster.AwaitUpdated("worker", 2)
		cluster.Revert("worker", "one")
		cluster.AwaitUpdated("worker", 2)
		Expect(observer.MostOut()).To(Equal(1))
		Expect(observer.Started()).To(HaveLen(4))
	})

	It("reports once what no retry can fix, and then makes no request, also for heartbeats", func() {
		cluster.SetMaxUnavailable("worker", "most")
		cluster.Change("worker", "one")
		cluster.Create(fixture.MachineConfig("relative", "worker", fixture.File("etc/motd", "")))
		Eventually(cluster.Status("worker")).Should(HaveCondition(mcfgv1.PoolDegraded, true, `spec.maxUnavailable: "most"`, "relative"))

		cluster.AwaitIdle()
		seen := len(manager.Requests())
		for range 3 {
			cluster.SetReady("w1", corev1.ConditionTrue)
		}
		cluster.UntilIdle(manager.Requests).Should(HaveLen(seen))
		Expect(slices.DeleteFunc(cluster.Events("worker")(), func(r string) bool { return r != "InvalidSpec" })).To(HaveLen(1))
		Expect(observer.Started()).To(BeEmpty())
		Expect(manager.Errors()).To(BeEmpty())

		cluster.SetMaxUnavailable("worker", "2")
		cluster.AwaitUpdated("worker", 2)
	})

	It("shares no state with another in the same process", func() {
		manager.Intercept(func(fixture.Request, sender) (*http.Response, error) {
			return fixture.Refuse(http.StatusInternalServerError)
		})
		other := cluster.StartManager()

		cluster.Change("worker", "one")
		cluster.AwaitUpdated("worker", 2)
		Eventually(manager.Errors).ShouldNot(BeEmpty())
		Expect(other.Errors()).To(BeEmpty())
	})
})
