// Package harness runs the real controllers against a real API server, for
// Ginkgo suites. All that a spec starts is stopped and deleted when it ends.
package harness

import (
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/controller/defaults"
	"github.com/machinist-dev/machinist/internal/kube/timing"
	"github.com/machinist-dev/machinist/internal/manager"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/test/fixture"
	"github.com/machinist-dev/machinist/test/simnode"
)

// timeout is only how long a failure takes, since no spec depends on speed.
const timeout = 90 * time.Second

// Cluster is a suite's control plane.
type Cluster struct {
	*fixture.ControlPlane
	// Ctx lasts for the whole suite.
	Ctx context.Context
	// Timings are what each manager starts with.
	Timings timing.Timings

	traffic traffic
}

// NewCluster declares a suite's control plane. Call it once, at package level.
func NewCluster(edits ...fixture.CRDEdit) *Cluster {
	c := &Cluster{Ctx: context.Background(), Timings: Timings()}
	ginkgo.BeforeSuite(func() {
		logf.SetLogger(ginkgo.GinkgoLogr)
		gomega.SetDefaultEventuallyTimeout(timeout)
		gomega.SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
		gomega.SetDefaultConsistentlyDuration(time.Second)
		gomega.SetDefaultConsistentlyPollingInterval(50 * time.Millisecond)

		// Memory is cheaper than time here.
		debug.SetGCPercent(400)

		var err error
		c.ControlPlane, err = fixture.StartLight(c.Ctx, edits...)
		gomega.Expect(err).NotTo(gomega.HaveOccurred())
		ginkgo.DeferCleanup(c.Stop)
		gomega.Expect(c.wrapClients()).To(gomega.Succeed())
	})
	// The specs of an Ordered container share their objects, and so can share a manager.
	// Stop that in an AfterAll: the cleanups of a BeforeAll run only after this one.
	ginkgo.BeforeEach(ginkgo.OncePerOrdered, func() {
		ginkgo.DeferCleanup(func() error {
			gomega.Eventually(c.traffic.writing.Load).Should(gomega.BeZero())
			return c.Reset(c.Ctx)
		})
	})
	return c
}

// WithoutNodeStatus keeps managers from writing MachineConfigNodes, which cost much of
// the API server's time. A spec that reads one sets StatusBatch again for its manager.
func (c *Cluster) WithoutNodeStatus() *Cluster {
	c.Timings.StatusBatch = time.Hour
	return c
}

// wrapClients has AwaitIdle follow Config and Client, and adds any jitter to them.
func (c *Cluster) wrapClients() (err error) {
	if c.traffic.direct, err = rest.HTTPClientFor(c.Config); err != nil {
		return err
	}
	c.Config = rest.CopyConfig(c.Config)
	c.Config.Wrap(func(next http.RoundTripper) http.RoundTripper { return followed{&c.traffic, next} })
	specs := rest.CopyConfig(c.Config)
	if err := addJitter(c.Config, specs); err != nil {
		return err
	}
	c.Client, err = client.NewWithWatch(specs, client.Options{Scheme: c.Client.Scheme()})
	return err
}

// Go runs a service until stop is called or the spec ends, and expects no error of it.
func (c *Cluster) Go(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(c.Ctx)
	result := make(chan error, 1)
	go func() {
		defer ginkgo.GinkgoRecover()
		defer close(result)
		result <- run(ctx)
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		gomega.Expect(<-result).To(gomega.Succeed())
	})
	ginkgo.DeferCleanup(stop)
	return stop
}

// Manager is a running manager, with no leader election.
type Manager struct {
	fixture.Link
	fixture.Logs
	// WebhookAddress, if a step of StartManager sets it, is where the webhook is served.
	WebhookAddress string
	// Timings are the cluster's, unless a step of StartManager changes them.
	Timings timing.Timings
	// Clock is the time by which it schedules nodes.
	Clock Clock
	Stop  func()
}

// StartManager starts a manager, after the given steps have prepared it.
func (c *Cluster) StartManager(prepare ...func(*Manager)) *Manager {
	m := &Manager{Timings: c.Timings}
	m.Timings.Clock = &m.Clock
	for _, step := range prepare {
		step(m)
	}
	m.Stop = c.Go(func(ctx context.Context) error {
		return manager.Run(ctx, m.Config(c.Config), manager.Options{
			Namespace: fixture.Namespace, WebhookBindAddress: m.WebhookAddress, Logger: m.Logger(ginkgo.GinkgoWriter), Timings: m.Timings,
		})
	})
	return m
}

// StartStandIn has a stand-in play the daemon on every node.
func (c *Cluster) StartStandIn(s simnode.StandIn) {
	c.Go(func(ctx context.Context) error { return s.Run(ctx, c.Config) })
}

// Create creates objects.
func (c *Cluster) Create(objects ...client.Object) {
	ginkgo.GinkgoHelper()
	for _, object := range objects {
		gomega.Expect(c.Client.Create(c.Ctx, object)).To(gomega.Succeed())
	}
}

// CreateDefaults creates the default objects that are missing, as a user would after a reinstall.
func (c *Cluster) CreateDefaults() {
	ginkgo.GinkgoHelper()
	for _, object := range defaults.Objects() {
		gomega.Expect(client.IgnoreAlreadyExists(c.Client.Create(c.Ctx, object))).To(gomega.Succeed())
	}
}

// Delete deletes an object.
func (c *Cluster) Delete(object client.Object) {
	ginkgo.GinkgoHelper()
	gomega.Expect(c.Client.Delete(c.Ctx, object)).To(gomega.Succeed())
}

// AddNodes creates the nodes prefix1 to prefixN.
func (c *Cluster) AddNodes(prefix string, count int, roles ...string) {
	ginkgo.GinkgoHelper()
	for i := 1; i <= count; i++ {
		c.Create(fixture.Node(fmt.Sprint(prefix, i), roles...))
	}
}

// Node returns a Node as it is now.
func (c *Cluster) Node(name string) *corev1.Node {
	ginkgo.GinkgoHelper()
	node := &corev1.Node{}
	gomega.Expect(c.Client.Get(c.Ctx, client.ObjectKey{Name: name}, node)).To(gomega.Succeed())
	return node
}

// State returns a reader of a node's protocol state, to poll or to call.
func (c *Cluster) State(name string) func() protocol.Node {
	return func() protocol.Node { return protocol.Of(c.Node(name)) }
}

// Pool returns a pool as it is now, or an empty one if there is none.
func (c *Cluster) Pool(name string) *mcfgv1.MachineConfigPool {
	ginkgo.GinkgoHelper()
	pool := &mcfgv1.MachineConfigPool{}
	gomega.Expect(client.IgnoreNotFound(c.Client.Get(c.Ctx, client.ObjectKey{Name: name}, pool))).To(gomega.Succeed())
	return pool
}

// Status returns a reader of a pool's status, to poll or to call.
func (c *Cluster) Status(pool string) func() mcfgv1.MachineConfigPoolStatus {
	return func() mcfgv1.MachineConfigPoolStatus { return c.Pool(pool).Status }
}

// Holders returns a reader of the names of a pool's slot holders.
func (c *Cluster) Holders(pool string) func() []string {
	return func() (names []string) {
		for _, slot := range c.Pool(pool).Status.Slots {
			names = append(names, slot.Node)
		}
		return names
	}
}

// EditNode changes a Node, and returns it as stored.
func (c *Cluster) EditNode(name string, edit func(*corev1.Node)) (node *corev1.Node) {
	ginkgo.GinkgoHelper()
	c.untilStored(func() client.Object { node = c.Node(name); edit(node); return node })
	return node
}

// EditPool changes a pool's spec or metadata.
func (c *Cluster) EditPool(name string, edit func(*mcfgv1.MachineConfigPool)) {
	ginkgo.GinkgoHelper()
	c.untilStored(func() client.Object { pool := c.Pool(name); edit(pool); return pool })
}

func (c *Cluster) untilStored(edited func() client.Object) {
	ginkgo.GinkgoHelper()
	backoff := wait.Backoff{Steps: 200, Duration: 5 * time.Millisecond, Jitter: 1}
	gomega.Expect(retry.RetryOnConflict(backoff, func() error { return c.Client.Update(c.Ctx, edited()) })).To(gomega.Succeed())
}

// Annotate sets an annotation of a Node.
func (c *Cluster) Annotate(node, key, value string) {
	ginkgo.GinkgoHelper()
	c.EditNode(node, func(n *corev1.Node) { metav1.SetMetaDataAnnotation(&n.ObjectMeta, key, value) })
}

// Cordon cordons or uncordons a node, as an administrator would.
func (c *Cluster) Cordon(node string, cordoned bool) {
	ginkgo.GinkgoHelper()
	c.EditNode(node, func(n *corev1.Node) { n.Spec.Unschedulable = cordoned })
}

// SetReady posts a node's Ready condition.
func (c *Cluster) SetReady(node string, ready corev1.ConditionStatus) {
	ginkgo.GinkgoHelper()
	gomega.Expect(simnode.PostStatus(c.Ctx, c.Client, node, ready, "")).To(gomega.Succeed())
}

// Pause pauses or resumes a pool.
func (c *Cluster) Pause(pool string, paused bool) {
	ginkgo.GinkgoHelper()
	c.EditPool(pool, func(p *mcfgv1.MachineConfigPool) { p.Spec.Paused = paused })
}

// SetMaxUnavailable sets a pool's budget to a number or a percentage.
func (c *Cluster) SetMaxUnavailable(pool, value string) {
	ginkgo.GinkgoHelper()
	c.EditPool(pool, func(p *mcfgv1.MachineConfigPool) { p.Spec.MaxUnavailable = new(intstr.Parse(value)) })
}

// SetCanaries sets how many canaries a pool has, and how long they soak.
func (c *Cluster) SetCanaries(pool string, count int32, soak time.Duration) {
	ginkgo.GinkgoHelper()
	policy := &machinistv1.RolloutPolicy{ObjectMeta: metav1.ObjectMeta{Name: pool}}
	gomega.Expect(controllerutil.CreateOrPatch(c.Ctx, c.Client, policy, func() error {
		policy.Spec.Canary, policy.Spec.Soak = &count, &metav1.Duration{Duration: soak}
		return nil
	})).Error().NotTo(gomega.HaveOccurred())
}

// Change adds a MachineConfig with one file to a pool's role, and returns the new target.
func (c *Cluster) Change(pool, name string) string {
	ginkgo.GinkgoHelper()
	c.Create(fixture.MachineConfig(name, pool, fixture.File("/etc/"+name, name)))
	return c.awaitTarget(pool, name, true)
}

// Revert deletes a MachineConfig, and returns the pool's new target.
func (c *Cluster) Revert(pool, name string) string {
	ginkgo.GinkgoHelper()
	c.Delete(fixture.MachineConfig(name, pool))
	return c.awaitTarget(pool, name, false)
}

func (c *Cluster) awaitTarget(pool, source string, present bool) string {
	ginkgo.GinkgoHelper()
	var target mcfgv1.PoolConfiguration
	gomega.Eventually(func() bool {
		target = c.Pool(pool).Spec.Configuration
		return slices.ContainsFunc(target.Source, func(ref corev1.ObjectReference) bool { return ref.Name == source })
	}).Should(gomega.Equal(present), "whether %s is among the sources of pool %s", source, pool)
	return target.Name
}

// AwaitUpdated waits until a pool has that many nodes, all at its target, and returns the target.
func (c *Cluster) AwaitUpdated(name string, nodes int) (target string) {
	ginkgo.GinkgoHelper()
	gomega.Eventually(func(g gomega.Gomega) {
		pool := c.Pool(name)
		target = pool.Spec.Configuration.Name
		g.Expect(pool.Status).To(gomega.And(
			HaveCondition(mcfgv1.PoolUpdated, true),
			gomega.HaveField("ObservedGeneration", pool.Generation),
			gomega.HaveField("MachineCount", gomega.BeEquivalentTo(nodes)),
			gomega.HaveField("Configuration.Name", target),
		))
	}).Should(gomega.Succeed())
	return target
}

// Events returns a reader of the reasons of the events about an object.
func (c *Cluster) Events(name string) func() []string {
	return func() (reasons []string) {
		var events corev1.EventList
		gomega.Expect(c.Client.List(c.Ctx, &events, client.MatchingFields{"involvedObject.name": name})).To(gomega.Succeed())
		for _, event := range events.Items {
			reasons = append(reasons, event.Reason)
		}
		return reasons
	}
}
