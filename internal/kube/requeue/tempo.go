package requeue

import (
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// perNode is many times what a pass spends on a node.
const perNode = 100 * time.Microsecond

// Tempo spaces out passes that go through all nodes. The more nodes, the more
// events one pass serves, so passes take the same share of the time at any size.
type Tempo struct {
	nodes atomic.Int64
}

// Saw records how many nodes a pass went through.
func (t *Tempo) Saw(nodes int) { t.nodes.Store(int64(nodes)) }

// Delay is a delay for Gather.
func (t *Tempo) Delay(reconcile.Request) time.Duration {
	return time.Duration(t.nodes.Load()) * perNode
}
