package faults_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/test/integration/harness"
)

const stateKey = "sriovnetwork.openshift.io/state"

// protocol is one way in which the SR-IOV operator takes a pool for itself.
type protocol struct {
	idle func(*mcfgv1.MachineConfigPool) bool
	// marksPool says that the pause is noted on the pool, not on the node.
	marksPool bool
}

var (
	byConditions = protocol{idle: func(pool *mcfgv1.MachineConfigPool) bool {
		c := pool.Status.Conditions
		return c.IsFalse(mcfgv1.PoolDegraded) && c.IsTrue(mcfgv1.PoolUpdated) && c.IsFalse(mcfgv1.PoolUpdating)
	}}
	byNames = protocol{marksPool: true, idle: func(pool *mcfgv1.MachineConfigPool) bool {
		return pool.Spec.Configuration.Name == pool.Status.Configuration.Name
	}}
)

// hold is a span of revisions in which a client believed the pool to be its own.
type hold struct {
	node     string
	from, to int
}

// rival is the SR-IOV operator's work on one node. Like the original, it pauses
// with a bare merge patch and no resourceVersion.
type rival struct {
	protocol
	node string
	// lock is the drain lock that all nodes compete for.
	lock chan struct{}
	// dawdle passes between seeing the pool idle and pausing it.
	dawdle func()
}

// work does one round. It returns no hold if ctx ends first.
func (r rival) work(ctx context.Context) (holds []hold, backedOut int) {
	select {
	case r.lock <- struct{}{}:
		defer func() { <-r.lock }()
	case <-ctx.Done():
		return nil, 0
	}
	r.mark("Draining")
	defer r.mark("Idle")
	pool := r.findPool()

	for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		if !r.idle(cluster.Pool(pool)) {
			continue
		}
		r.dawdle()
		r.setPaused(pool, true)
		recheck := cluster.Pool(pool)
		if !r.idle(recheck) {
			r.setPaused(pool, false)
			backedOut++
			continue
		}
		r.drain(pool)
		return []hold{{node: r.node, from: harness.Revision(recheck), to: r.setPaused(pool, false)}}, backedOut
	}
	return nil, backedOut
}

func (r rival) findPool() string {
	config := &mcfgv1.MachineConfig{}
	name := cluster.Node(r.node).Annotations[mcfgv1.DesiredConfigAnnotation]
	Expect(cluster.Client.Get(cluster.Ctx, client.ObjectKey{Name: name}, config)).To(Succeed())
	Expect(config.OwnerReferences).To(ConsistOf(HaveField("Kind", "MachineConfigPool")))
	return config.OwnerReferences[0].Name
}

// drain keeps the node cordoned for a while, and checks that what it wrote stays.
func (r rival) drain(pool string) {
	cluster.Cordon(r.node, true)
	Consistently(func(g Gomega) {
		node, held := cluster.Node(r.node), cluster.Pool(pool)
		g.Expect(node.Spec.Unschedulable).To(BeTrue())
		g.Expect(held.Spec.Paused).To(BeTrue())
		if r.marksPool {
			g.Expect(node.Annotations).To(HaveKeyWithValue(stateKey, "Draining"))
			g.Expect(held.Annotations).To(HaveKeyWithValue(stateKey, "Paused"))
		} else {
			g.Expect(node.Annotations).To(HaveKeyWithValue(stateKey, "Draining_MCP_Paused"))
		}
	}, 150*time.Millisecond).Should(Succeed())
	cluster.Cordon(r.node, false)
}

// setPaused returns the revision of the write to spec.paused.
func (r rival) setPaused(name string, paused bool) int {
	pool := &mcfgv1.MachineConfigPool{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if r.marksPool && paused {
		annotate(pool, "Paused")
	}
	mergePatch(pool, fmt.Sprintf(`{"spec":{"paused":%t}}`, paused))
	revision := harness.Revision(pool)
	switch {
	case r.marksPool && !paused:
		annotate(pool, "Idle")
	case !r.marksPool && paused:
		r.mark("Draining_MCP_Paused")
	case !r.marksPool:
		r.mark("Draining")
	}
	return revision
}

func (r rival) mark(state string) {
	annotate(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: r.node}}, state)
}

func annotate(object client.Object, state string) {
	mergePatch(object, fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, stateKey, state))
}

func mergePatch(object client.Object, patch string) {
	Expect(cluster.Client.Patch(cluster.Ctx, object, client.RawPatch(types.MergePatchType, []byte(patch)))).To(Succeed())
}
