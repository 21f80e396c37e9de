package soak_test

import (
	"fmt"
	"maps"
	"runtime"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/test/soak/observer"
)

// heal disarms the faults that lie in wait.
func (w *world) heal() {
	lines := []*line{&w.replicas[0].line, &w.replicas[1].line}
	for _, m := range w.living() {
		m.fuse.Store(0)
		lines = append(lines, &m.line)
	}
	for _, l := range lines {
		l.failing.Store(0)
		l.losing.Store(0)
	}
}

// awaitRest waits until every host has what its pool's MachineConfigs ask for, and nothing is left of the work.
func (w *world) awaitRest() {
	errandsDone := make(chan struct{})
	go func() { w.errands.Wait(); close(errandsDone) }()
	Eventually(func(g Gomega) {
		g.Expect(w.followNotices(w.ctx)).To(Succeed())
		pools := map[string]*mcfgv1.MachineConfigPool{}
		for _, name := range poolNames() {
			pool := &mcfgv1.MachineConfigPool{}
			g.Expect(w.Get(w.ctx, client.ObjectKey{Name: name}, pool)).To(Succeed())
			g.Expect(pool.Status.Slots).To(BeEmpty(), "pool %s: %v", name, pool.Status.Notices)
			g.Expect(pool.Status.Configuration.Name).To(And(Not(BeEmpty()), Equal(pool.Spec.Configuration.Name)), "pool %s: %v", name, pool.Status.Notices)
			pools[name] = pool
		}
		for _, m := range w.living() {
			w.expectAtRest(g, m, pools)
		}
		var reports mcfgv1.MachineConfigNodeList
		g.Expect(w.List(w.ctx, &reports)).To(Succeed())
		g.Expect(reports.Items).To(HaveLen(bystanders+len(w.living())), "MachineConfigNodes")
		g.Expect(errandsDone).To(BeClosed())
	}).MustPassRepeatedly(8).Should(Succeed())
}

func (w *world) expectAtRest(g Gomega, m *machine, pools map[string]*mcfgv1.MachineConfigPool) {
	node, report := &corev1.Node{}, &mcfgv1.MachineConfigNode{}
	g.Expect(w.Get(w.ctx, client.ObjectKey{Name: m.Name}, node)).To(Succeed())
	roles := poolNames()[:1]
	if _, custom := node.Labels[observer.CustomLabel]; custom {
		roles = poolNames()
	}
	g.Expect(node.Annotations).To(And(
		HaveKeyWithValue(mcfgv1.StateAnnotation, string(mcfgv1.NodeDone)),
		HaveKeyWithValue(mcfgv1.CurrentConfigAnnotation, pools[roles[len(roles)-1]].Spec.Configuration.Name),
		Not(HaveKey(BeElementOf(machinistv1.ProtectedAnnotation, machinistv1.TaintedAnnotation))),
	), m.Name)
	g.Expect(protocol.Of(node)).To(And(HaveField("MarkedByDrain()", false), HaveField("Maintenance", ""), HaveField("HeldBy", "")), m.Name)
	g.Expect(node.Labels).NotTo(HaveKey(corev1.LabelNodeExcludeBalancers), m.Name)
	g.Expect(node.Spec).To(And(HaveField("Unschedulable", false), HaveField("Taints", Not(ContainElement(HaveField("Key", "UpdateInProgress"))))), m.Name)
	g.Expect(w.Get(w.ctx, client.ObjectKey{Name: m.Name}, report)).To(Succeed())
	g.Expect(report.Status.Phase).To(Equal(mcfgv1.NodePhaseUpdated), m.Name)

	wanted := observer.Files{}
	for _, role := range roles {
		var configs mcfgv1.MachineConfigList
		g.Expect(w.List(w.ctx, &configs, client.MatchingLabels{mcfgv1.RoleLabel: role})).To(Succeed())
		for i := range configs.Items {
			files, err := observer.FilesOf(&configs.Items[i])
			g.Expect(err).NotTo(HaveOccurred())
			maps.Copy(wanted, files)
		}
	}
	g.Expect(m.files()).To(Equal(wanted), m.Name)
}

// footprint is what the leader holds, and how many goroutines the daemons and this test have.
type footprint struct {
	leaderGoroutines, leaderMiB, ownGoroutines int
}

func (w *world) footprint() (f footprint) {
	Eventually(func() error {
		_, metrics, err := w.leader(w.ctx)
		// The collector's goal is twice the heap that was live at its last run.
		f = footprint{int(metrics.Sum("go_goroutines")), int(metrics.Sum("go_memstats_next_gc_bytes")/2) >> 20, runtime.NumGoroutine()}
		return err
	}).Should(Succeed())
	return f
}

// expectNoLeak allows for idle connections, and for the events that are remembered in case they recur.
func (w *world) expectNoLeak(before footprint) {
	Eventually(w.footprint).Should(Satisfy(func(f footprint) bool {
		return f.leaderGoroutines <= before.leaderGoroutines+50 && f.leaderMiB <= before.leaderMiB+10 && f.ownGoroutines <= before.ownGoroutines+100
	}), "at first: %+v", before)
	fmt.Printf("At first: %+v\nAt last:  %+v\n", before, w.footprint())
}
