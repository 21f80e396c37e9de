package nodestatus

import (
	"sync"
	"time"
)

// maxHold bounds how long a run of short phases goes unreported.
const maxHold = 30 * time.Second

// holds keeps back the reports on nodes that have only just changed their phase.
type holds struct {
	// coalesce is how long a phase has to last to be worth a write.
	coalesce time.Duration

	mu     sync.Mutex
	byNode map[string]hold
}

type hold struct {
	first, latest time.Time
}

func (h *holds) renew(node string, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	held, found := h.byNode[node]
	if held.latest = now; !found {
		held.first = now
	}
	h.byNode[node] = held
}

// left returns how much longer a node's report is held, and ends a hold that has run out.
func (h *holds) left(node string, now time.Time) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	held := h.byNode[node]
	left := min(held.latest.Add(h.coalesce).Sub(now), held.first.Add(maxHold).Sub(now))
	if left <= 0 {
		delete(h.byNode, node)
	}
	return max(left, 0)
}
