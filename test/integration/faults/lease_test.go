package faults_test

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machinist-dev/machinist/internal/kube/timing"
	machinist "github.com/machinist-dev/machinist/internal/manager"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/process"
	"github.com/machinist-dev/machinist/test/simnode"
)

func startProcess(flags ...string) *gexec.Session {
	GinkgoHelper()
	session, err := gexec.Start(process.Manager(cluster.Ctx, cluster.KubeconfigFile(), flags...), GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { session.Kill().Wait() })
	Eventually(session.Err).Should(gbytes.Say("Attempting to acquire leader lease"))
	return session
}

func lease() *coordinationv1.Lease {
	l := &coordinationv1.Lease{}
	err := cluster.Client.Get(cluster.Ctx, client.ObjectKey{Namespace: fixture.Namespace, Name: machinist.LeaseName}, l)
	Expect(client.IgnoreNotFound(err)).To(Succeed())
	return l
}

func leader() string {
	return ptr.Deref(lease().Spec.HolderIdentity, "")
}

var _ = Describe("A manager process", func() {
	BeforeEach(func() {
		cluster.AddNodes("w", 2)
		cluster.StartStandIn(simnode.StandIn{})
	})

	It("exits 0 on SIGTERM with no error logged: a standby leaves the lease alone, and a leader stops its workers and releases it", func() {
		session := startProcess("--metrics-bind-address=127.0.0.1:0")
		Eventually(session.Err.Contents).Should(ContainSubstring("Serving metrics server"))
		Eventually(leader).ShouldNot(BeEmpty())
		first := leader()

		standby := startProcess()
		Eventually(standby.Terminate()).Should(gexec.Exit(0))
		Expect(leader()).To(Equal(first))
		Expect(string(standby.Err.Contents())).NotTo(Or(ContainSubstring("Starting workers"), ContainSubstring("level=ERROR")))

		cluster.AwaitUpdated("worker", 2)
		Eventually(session.Terminate()).Should(gexec.Exit(0))
		Expect(lease().Spec.HolderIdentity).To(HaveValue(BeEmpty()))
		Expect(session.Err).To(gbytes.Say("All workers finished"))
		Expect(string(session.Err.Contents())).NotTo(ContainSubstring("level=ERROR"))
	})

	It("is replaced in mid-rollout when it freezes, and exits on waking with its successor's lease intact", func() {
		if testing.Short() {
			Skip("a real lease takes 15 s to expire")
		}
		old := startProcess()
		cluster.AwaitUpdated("worker", 2)
		first := leader()
		startProcess()
		observer := cluster.Observe()
		cluster.Annotate("w1", simnode.Stall, "true")
		cluster.Change("worker", "one")
		Eventually(cluster.State("w1")).Should(BeDrained())

		old.Signal(syscall.SIGSTOP)
		cluster.Annotate("w1", simnode.Stall, "")
		cluster.AwaitUpdated("worker", 2)
		second := leader()
		Expect(second).NotTo(Equal(first))

		Eventually(old.Signal(syscall.SIGCONT)).Should(gexec.Exit(1))
		Expect(old.Err).To(gbytes.Say("lost the leader lease"))
		Expect(leader()).To(Equal(second))
		Expect(observer.MostOut()).To(Equal(1))
	})
})

var _ = Describe("A leader", func() {
	var (
		link   *fixture.Link
		logs   *fixture.Logs
		result chan error
		stop   context.CancelFunc
	)

	BeforeEach(func() { link, logs, result = &fixture.Link{}, &fixture.Logs{}, make(chan error, 1) })
	run := func(timings timing.Timings) {
		var ctx context.Context
		ctx, stop = context.WithCancel(cluster.Ctx)
		DeferCleanup(stop)
		config, log, out := link.Config(cluster.Config), logs.Logger(GinkgoWriter), result
		go func() {
			out <- machinist.Run(ctx, config, machinist.Options{Namespace: fixture.Namespace, LeaderElect: true, Logger: log, Timings: timings})
		}()
	}

	It("keeps the lease for as long as a worker is still running, and calls its release no error", func() {
		run(cluster.Timings)
		cluster.AwaitUpdated("worker", 0)
		reached, gate := make(chan struct{}, 100), make(chan struct{})
		link.Intercept(func(r fixture.Request, send func() (*http.Response, error)) (*http.Response, error) {
			if r.Resource == "machineconfigpools/status" {
				reached <- struct{}{}
				<-gate
			}
			return send()
		})
		cluster.Pause("worker", true)
		Eventually(reached).Should(Receive())

		stop()
		cluster.UntilIdle(leader).ShouldNot(BeEmpty())
		close(gate)
		Eventually(result).Should(Receive(Succeed()))
		Expect(leader()).To(BeEmpty())
		cluster.UntilIdle(logs.Errors).Should(BeEmpty())
	})

	It("gives up as soon as it sees another holder", func() {
		run(cluster.Timings)
		Eventually(leader).ShouldNot(BeEmpty())
		freeze := FreezeAt(link, "update", "leases")
		Eventually(freeze.Reached).Should(BeClosed())
		taken := lease()
		taken.Spec.HolderIdentity = new("rival")
		Expect(cluster.Client.Update(cluster.Ctx, taken)).To(Succeed())
		seen := len(link.Requests())
		freeze.Thaw()

		Eventually(result).Should(Receive(MatchError(machinist.ErrLeaseLost)))
		requests := slices.DeleteFunc(link.Requests()[seen:], func(r fixture.Request) bool { return r.Resource != "leases" })
		Expect(len(requests)).To(BeNumerically("<=", 4), "one read, one at shutdown, and at most one more try")
		cluster.UntilIdle(leader).Should(Equal("rival"))
	})

	It("gives up when it cannot renew, without waiting for a release that cannot work either", func() {
		// The first write creates the lease, and every later request for it hangs.
		var created atomic.Bool
		gate := make(chan struct{})
		defer close(gate)
		link.Intercept(func(r fixture.Request, send sender) (*http.Response, error) {
			if r.Resource != "leases" {
				return send()
			}
			if !created.Load() {
				resp, err := send()
				created.Store(err == nil && r.IsWrite())
				return resp, err
			}
			<-gate
			return fixture.Refuse(http.StatusServiceUnavailable)
		})
		timings := cluster.Timings
		timings.LeaseRenewDeadline = 2 * time.Second
		run(timings)
		Eventually(result).Should(Receive(MatchError(machinist.ErrLeaseLost)))
	})
})
