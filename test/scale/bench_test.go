// Package scale_test measures the real manager process against a real API
// server, with nodes that answer at once. Run it with make bench.
package scale_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/manager"
	"github.com/machinist-dev/machinist/test/fixture"
	"github.com/machinist-dev/machinist/test/process"
	"github.com/machinist-dev/machinist/test/simnode"
)

// runs is how many times each thing is measured.
const runs = 5

func TestMain(m *testing.M) {
	process.Main()
	logf.SetLogger(logr.Discard())
	m.Run()
}

// BenchmarkTenNodes times a rollout at maxUnavailable 1, from creating the
// MachineConfig until status.configuration names the result.
func BenchmarkTenNodes(b *testing.B) {
	const nodes = 10
	l := newLab(b)
	for i := range nodes {
		l.Expect(l.plane.Client.Create(b.Context(), fixture.Node(fmt.Sprint("n", i)))).To(Succeed())
	}
	ctx, stop := context.WithCancel(b.Context())
	stopped := make(chan error)
	go func() { stopped <- simnode.StandIn{}.Run(ctx, l.plane.Config) }()
	defer func() { stop(); l.Expect(<-stopped).To(Succeed()) }()
	l.startManager()
	l.Eventually(l.pool).Should(HaveField("Status.ReadyMachineCount", BeEquivalentTo(nodes)))

	l.measure(func(run int) time.Duration {
		name, began := fmt.Sprint("change-", run), time.Now()
		l.Expect(l.plane.Client.Create(b.Context(), fixture.MachineConfig(name, "worker", fixture.File("/etc/"+name, "x")))).To(Succeed())
		l.Eventually(l.pool).Should(HaveField("Status.Configuration.Source", ContainElement(HaveField("Name", name))))
		return time.Since(began)
	})
}

// BenchmarkFailover times a standby from the signal to its leader until it holds the lease.
func BenchmarkFailover(b *testing.B) {
	for name, signal := range map[string]syscall.Signal{"SIGTERM": syscall.SIGTERM, "SIGKILL": syscall.SIGKILL} {
		b.Run(name, func(b *testing.B) {
			l := newLab(b)
			leader := l.startManager()
			l.Eventually(l.holder).ShouldNot(BeEmpty())
			l.measure(func(run int) time.Duration {
				standby := l.startManager()
				// Time to start, and a different point of the renewal cycle in each run.
				time.Sleep(3*time.Second + time.Duration(run)*time.Second/runs)
				old, began := l.holder(), time.Now()
				l.Expect(leader.Process.Signal(signal)).To(Succeed())
				l.Eventually(l.holder).ShouldNot(BeElementOf("", old))
				leader = standby
				return time.Since(began)
			})
		})
	}
}

type lab struct {
	*WithT
	b          *testing.B
	plane      *fixture.ControlPlane
	kubeconfig string
}

func newLab(b *testing.B) *lab {
	l := &lab{WithT: NewWithT(b), b: b, kubeconfig: filepath.Join(b.TempDir(), "kubeconfig")}
	l.SetDefaultEventuallyTimeout(2 * time.Minute)
	l.SetDefaultEventuallyPollingInterval(20 * time.Millisecond)
	var err error
	l.plane, err = fixture.Start(b.Context())
	l.Expect(err).NotTo(HaveOccurred())
	b.Cleanup(func() { l.Expect(l.plane.Stop()).To(Succeed()) })
	l.Expect(os.WriteFile(l.kubeconfig, l.plane.Kubeconfig, 0o600)).To(Succeed())
	return l
}

func (l *lab) startManager() *exec.Cmd {
	cmd := process.Manager(l.b.Context(), l.kubeconfig)
	l.Expect(cmd.Start()).To(Succeed())
	l.b.Cleanup(func() { _ = cmd.Wait() })
	return cmd
}

func (l *lab) measure(once func(run int) time.Duration) {
	var times []time.Duration
	for run := range runs {
		times = append(times, once(run))
	}
	slices.Sort(times)
	l.b.ReportMetric(0, "ns/op")
	l.b.ReportMetric(times[runs/2].Seconds(), "median-s")
	l.b.ReportMetric(times[runs-1].Seconds(), "worst-s")
}

func (l *lab) pool() (*mcfgv1.MachineConfigPool, error) {
	pool := &mcfgv1.MachineConfigPool{}
	return pool, l.plane.Client.Get(l.b.Context(), client.ObjectKey{Name: mcfgv1.WorkerPool}, pool)
}

func (l *lab) holder() string {
	lease := &coordinationv1.Lease{}
	err := l.plane.Client.Get(l.b.Context(), client.ObjectKey{Namespace: fixture.Namespace, Name: manager.LeaseName}, lease)
	l.Expect(client.IgnoreNotFound(err)).To(Succeed())
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}
