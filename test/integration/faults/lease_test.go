package faults_test

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	machinist "github.com/machinist-dev/machinist/internal/manager"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/process"
	"github.com/machinist-dev/machinist/test/simnode"
)

func startProcess(flags ...string) *gexec.Session {
	GinkgoHelper()
	kubeconfig := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
	Expect(os.WriteFile(kubeconfig, cluster.Kubeconfig, 0o600)).To(Succeed())
	session, err := gexec.Start(process.Manager(cluster.Ctx, kubeconfig, flags...), GinkgoWriter, GinkgoWriter)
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

	It("stops its workers, releases the lease and exits 0 on SIGTERM, with no error logged", func() {
		session := startProcess("--metrics-bind-address=127.0.0.1:0")
		Eventually(session.Err.Contents).Should(ContainSubstring("Serving metrics server"))
		cluster.AwaitUpdated("worker", 2)

		Eventually(session.Terminate()).Should(gexec.Exit(0))
		Expect(lease().Spec.HolderIdentity).To(HaveValue(BeEmpty()))
		Expect(session.Err).To(gbytes.Say("All workers finished"))
		Expect(string(session.Err.Contents())).NotTo(ContainSubstring("level=ERROR"))
	})

	It("leaves the lease alone when it stops as a standby", func() {
		startProcess()
		Eventually(leader).ShouldNot(BeEmpty())
		first := leader()
		standby := startProcess()

		Eventually(standby.Terminate()).Should(gexec.Exit(0))
		Expect(leader()).To(Equal(first))
		Expect(string(standby.Err.Contents())).NotTo(Or(ContainSubstring("Starting workers"), ContainSubstring("level=ERROR")))
	})

	It("is replaced in mid-rollout when it freezes, and exits on waking with its successor's lease intact", func() {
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

	BeforeEach(func() {
		link, logs, result = &fixture.Link{}, &fixture.Logs{}, make(chan error, 1)
		var ctx context.Context
		ctx, stop = context.WithCancel(cluster.Ctx)
		DeferCleanup(stop)
		config, log, out := link.Config(cluster.Config), logs.Logger(GinkgoWriter), result
		go func() {
			out <- machinist.Run(ctx, config, machinist.Options{Namespace: fixture.Namespace, LeaderElect: true, Logger: log})
		}()
		cluster.AwaitUpdated("worker", 0)
	})

	It("keeps the lease for as long as a worker is still running, and calls its release no error", func() {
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

	It("gives up at its first sight of another holder", func() {
		freeze := FreezeAt(link, "update", "leases")
		Eventually(freeze.Reached).Should(BeClosed())
		taken := lease()
		taken.Spec.HolderIdentity = new("rival")
		Expect(cluster.Client.Update(cluster.Ctx, taken)).To(Succeed())
		seen := len(link.Requests())
		freeze.Thaw()

		Eventually(result).Should(Receive(MatchError(machinist.ErrLeaseLost)))
		looks := slices.DeleteFunc(link.Requests()[seen:], func(r fixture.Request) bool { return r.Resource != "leases" })
		Expect(len(looks)).To(BeNumerically("<=", 4), "a look, one on the way out, and at most one more try")
		cluster.UntilIdle(leader).Should(Equal("rival"))
	})

	It("gives up when it cannot renew, without waiting for a release that cannot work either", func() {
		gate := make(chan struct{})
		defer close(gate)
		link.Intercept(func(r fixture.Request, send func() (*http.Response, error)) (*http.Response, error) {
			if r.Resource != "leases" {
				return send()
			}
			<-gate
			return fixture.Refuse(http.StatusServiceUnavailable)
		})
		Eventually(result).Should(Receive(MatchError(machinist.ErrLeaseLost)))
	})
})
