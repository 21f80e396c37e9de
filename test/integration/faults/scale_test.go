package faults_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/kube/nodecache"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simnode"
)

// manyNodes is more than a first page has. The last by name, w9, is on a later one.
const manyNodes = 26

var _ = Describe("A live list of many Nodes", func() {
	var (
		link *fixture.Link
		mgr  ctrl.Manager
	)
	list := func() []corev1.Node {
		GinkgoHelper()
		var all corev1.NodeList
		Expect(nodecache.Live(mgr).List(cluster.Ctx, &all)).To(Succeed())
		return all.Items
	}
	haveCordon := And(HaveLen(manyNodes), ContainElement(And(HaveField("Name", "w9"), HaveField("Spec.Unschedulable", true))))

	BeforeEach(func() {
		cluster.AddNodes("w", manyNodes)
		link = &fixture.Link{}
		var err error
		mgr, err = ctrl.NewManager(link.Config(cluster.Config), ctrl.Options{Metrics: metricsserver.Options{BindAddress: "0"}})
		Expect(err).NotTo(HaveOccurred())
		cluster.Go(func(ctx context.Context) error { return mgr.Start(ctx) })
		Eventually(func() error { return mgr.GetCache().List(cluster.Ctx, &corev1.NodeList{}) }).Should(Succeed())
	})

	It("has a change that the cache lacks", func() {
		DeferCleanup(link.HoldWatch("nodes"))
		cluster.Cordon("w9", true)
		Expect(list()).To(haveCordon)
	})

	It("is one page long if the cache sees a later change", func() {
		cluster.Cordon("w9", true)
		link.Intercept(func(_ fixture.Request, send sender) (*http.Response, error) {
			response, err := send()
			beat := cluster.EditNode("w1", func(n *corev1.Node) { n.Labels["beat"] = "1" })
			Eventually(func() (*corev1.Node, error) { return fixture.Read(cluster.Ctx, mgr.GetCache(), beat) }).Should(HaveField("Labels", HaveKey("beat")))
			return response, err
		})
		Expect(list()).To(haveCordon)
		Expect(link.Requests()).NotTo(ContainElement(HaveField("Continued", true)))
	})
})

var _ = Describe("A manager of many nodes", func() {
	It("counts a cordon that its cache lacks, and changes each Node five times at most", func() {
		startPlain(manyNodes)
		var mu sync.Mutex
		stored := map[string]int{}
		manager.Intercept(func(r fixture.Request, send sender) (*http.Response, error) {
			response, err := send()
			if err == nil && response.StatusCode == http.StatusOK && r.IsWrite() && r.Resource == "nodes" {
				mu.Lock()
				defer mu.Unlock()
				stored[r.Name]++
			}
			return response, err
		})
		release := manager.HoldWatch("nodes")
		cluster.Cordon("w9", true)
		cluster.Change("worker", "one")
		Eventually(status).Should(HaveNotice(mcfgv1.NoticeCordoned, "w9"))
		cluster.UntilIdle(observer.Started).Should(BeEmpty())

		release()
		cluster.Cordon("w9", false)
		cluster.SetMaxUnavailable("worker", "10")
		cluster.AwaitUpdated("worker", manyNodes)

		// The taint, the order, the cordon, the drain's answer and the uncordon.
		cluster.UntilIdle(func() map[string]int { mu.Lock(); defer mu.Unlock(); return maps.Clone(stored) }).
			Should(And(HaveLen(manyNodes), HaveEach(BeNumerically("<=", 5))))
	})

	It("finishes one pool while another's writes fail and a third's drains hang", func() {
		// More than there are workers.
		const hanging = 100
		startPlain(2)
		cluster.Create(fixture.Pool("failing"), fixture.Pool("slow"))
		cluster.AddNodes("failing", 1, "failing")
		cluster.AddNodes("slow", hanging, "slow")
		for i := range hanging {
			cluster.RunPod(fmt.Sprint("slow", i+1), fmt.Sprint("app", i))
		}
		cluster.AwaitUpdated("failing", 1)
		cluster.AwaitUpdated("slow", hanging)
		cluster.SetMaxUnavailable("slow", "100%")
		// With canaries, the pools would wait for each other to try the change that they share.
		for _, pool := range []string{"slow", "failing", "worker"} {
			cluster.SetCanaries(pool, 0, 0)
		}

		// Unlike a real request, these outlast the timeout of a reconcile.
		over := make(chan struct{})
		defer close(over)
		manager.Intercept(func(r fixture.Request, send sender) (*http.Response, error) {
			switch {
			case r.Resource == "pods/eviction":
				<-over
			case r.IsWrite() && r.Name == "failing1":
				return fixture.Refuse(http.StatusInternalServerError)
			}
			return send()
		})
		cluster.Change("slow", "first")
		Eventually(cluster.Holders("slow")).Should(HaveLen(hanging))
		cluster.Change("worker", "second")
		cluster.AwaitUpdated("worker", 2)
		Eventually(cluster.Holders("failing")).Should(ConsistOf("failing1"))
	})

	It("counts a pool's nodes by its current selector, which its cache lacks", func() {
		startPlain(0)
		cluster.Create(fixture.Pool("blue"))
		cluster.AwaitUpdated("blue", 0)
		// A node that another pool has configured would first have to be handed over.
		node := fixture.Node("new")
		node.Annotations = map[string]string{simnode.Silent: "true"}
		cluster.Create(node)
		Eventually(cluster.Status("worker")).Should(HaveNotice(mcfgv1.NoticeNoDaemon, "new"))
		DeferCleanup(manager.HoldWatch("machineconfigpools"))
		cluster.EditPool("blue", func(p *mcfgv1.MachineConfigPool) {
			p.Spec.NodeSelector.MatchLabels = map[string]string{corev1.LabelHostname: "new"}
		})
		// A change of its policy has the pool reconciled.
		cluster.SetCanaries("blue", 1, 0)
		Eventually(cluster.Status("blue")).Should(HaveField("ObservedGeneration", cluster.Pool("blue").Generation))
		Expect(cluster.Pool("blue").Status.MachineCount).To(BeEquivalentTo(1))
	})
})
