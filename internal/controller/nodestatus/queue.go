package nodestatus

import (
	"fmt"
	"sync"
	"time"
)

// request is an item of the queue: one node, or all of them.
type request struct {
	scope scope
	// node is set exactly if the scope is oneNode.
	node string
}

type scope string

const (
	oneNode  scope = "one node"
	allNodes scope = "all nodes"
)

// forNode is for a node whose Node or MachineConfigNode has changed.
func forNode(name string) request { return request{scope: oneNode, node: name} }

// forAllNodes names no object, and does not say which change caused it. So
// equal requests merge in the queue, and a retry is as good as the first try.
func forAllNodes() request { return request{scope: allNodes} }

func (r request) validate() error {
	if r == forAllNodes() || (r.scope == oneNode && r.node != "") {
		return nil
	}
	return fmt.Errorf("malformed request: scope %q, node %q", r.scope, r.node)
}

// maxDelay limits how long a series of short phases goes unreported.
const maxDelay = 30 * time.Second

// debouncer delays the write for a node that has only just changed its phase.
type debouncer struct {
	// quiet is how long a phase has to last to be worth a write.
	quiet time.Duration

	mu      sync.Mutex
	changes map[string]changeTimes
}

type changeTimes struct{ first, latest time.Time }

func (d *debouncer) changed(node string, now time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	times, found := d.changes[node]
	if times.latest = now; !found {
		times.first = now
	}
	d.changes[node] = times
}

// delay returns how much longer a node's write has to wait, and forgets the node once that is zero.
func (d *debouncer) delay(node string, now time.Time) time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	times := d.changes[node]
	left := min(times.latest.Add(d.quiet).Sub(now), times.first.Add(maxDelay).Sub(now))
	if left <= 0 {
		delete(d.changes, node)
	}
	return max(left, 0)
}
