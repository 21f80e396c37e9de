package soak_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/test/fixture"
	"github.com/machinist-dev/machinist/test/soak/observer"
)

const (
	poolSize       = 8
	maxUnavailable = 2
	// etcdNodes are spread over both pools.
	etcdNodes = 3
	// bystanders are in no pool. They make the list of Nodes long enough for the
	// manager to rely on its cache, as it does in a large cluster.
	bystanders = 30
)

// world is a cluster, with all that runs in it.
type world struct {
	client.Client
	ctx      context.Context
	plane    *fixture.ControlPlane
	dir      string
	recorder *observer.Recorder
	replicas []*replica
	// services run until the world ends, and errands undo what people have done.
	services, errands sync.WaitGroup

	mu sync.Mutex
	// machines has the vanished ones too.
	machines []*machine
	moves    map[string]int
}

func newWorld() *world {
	dir, err := os.MkdirTemp("", "machinist-soak-")
	Expect(err).NotTo(HaveOccurred())
	w := &world{dir: dir, moves: map[string]int{}}
	DeferCleanup(w.tidy)
	w.plane, err = fixture.StartRestartable(context.Background(), dir)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(w.plane.Stop)
	config := rest.CopyConfig(w.plane.Config)
	config.Timeout = 10 * time.Second
	w.Client, err = client.New(config, client.Options{Scheme: fixture.Scheme()})
	Expect(err).NotTo(HaveOccurred())

	ctx, stop := context.WithCancel(context.Background())
	w.ctx, w.recorder = ctx, observer.NewRecorder(w.plane.Client)
	DeferCleanup(func() { stop(); w.errands.Wait(); w.services.Wait() })
	for _, kind := range observer.Kinds() {
		w.serve(func() error { return w.recorder.Follow(ctx, kind) })
	}
	w.serve(w.stopPods)
	for i := range bystanders {
		node := fixture.Node(fmt.Sprint("bystander-", i))
		node.Labels[corev1.LabelOSStable] = string(corev1.Windows)
		Expect(w.Create(ctx, node)).To(Succeed())
	}
	for _, pool := range pools() {
		Expect(w.Create(ctx, pool)).To(Succeed())
	}
	for i := range poolSize {
		Expect(w.join(ctx, i%2 == 0, i < etcdNodes)).To(Succeed())
	}
	w.replicas = []*replica{w.startReplica("a"), w.startReplica("b")}
	return w
}

// pools has master select nothing, as the default one would take the etcd nodes.
func pools() []*mcfgv1.MachineConfigPool {
	custom, worker := fixture.Pool(observer.CustomPool), fixture.Pool(mcfgv1.WorkerPool)
	worker.Spec.NodeSelector = &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelOSStable: "linux"}}
	custom.Spec.MaxUnavailable, worker.Spec.MaxUnavailable = new(intstr.FromInt32(maxUnavailable)), new(intstr.FromInt32(maxUnavailable))
	return []*mcfgv1.MachineConfigPool{custom, worker, fixture.Pool(mcfgv1.MasterPool)}
}

// serve runs something until the world ends, and expects no error of it.
func (w *world) serve(run func() error) {
	w.services.Go(func() {
		defer GinkgoRecover()
		Expect(run()).To(Succeed())
	})
}

func (w *world) log(name string) *os.File {
	file, err := os.Create(filepath.Join(w.dir, name+".log"))
	Expect(err).NotTo(HaveOccurred())
	return file
}

// tidy keeps the logs, the hosts and the history of a run that has failed.
func (w *world) tidy() {
	if !CurrentSpecReport().Failed() {
		Expect(os.RemoveAll(w.dir)).To(Succeed())
		return
	}
	history := w.log("history")
	defer history.Close()
	for _, change := range w.recorder.Changes() {
		fmt.Fprintln(history, change)
	}
	AddReportEntry("Logs, hosts and history.log", w.dir)
}

func (w *world) count(move string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.moves[move]++
}

func (w *world) tally() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(w.moves)) {
		lines = append(lines, fmt.Sprintf("%6d  %s", w.moves[name], name))
	}
	return strings.Join(lines, "\n")
}

// judge waits until the recorder has fallen silent.
func (w *world) judge() observer.Verdict {
	for seen := -1; seen != len(w.recorder.Changes()); sleep(w.ctx, 3*time.Second) {
		seen = len(w.recorder.Changes())
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	var hosts []observer.Host
	for _, m := range w.machines {
		hosts = append(hosts, m.record())
	}
	return observer.Judge(w.recorder.Changes(), hosts)
}
