package drain

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/machinist-dev/machinist/internal/protocol"
)

// timing has the times of one drain. All come from the Node and its policy, and so outlast a manager.
type timing struct {
	// cordoned is later than started if someone has uncordoned the node in between.
	// Traffic and pods may have come then, so the delay and the evictions start over.
	started, cordoned, evictFrom time.Time
	// detachingSince is zero until a wait for volumes has been recorded.
	detachingSince time.Time
	// timesOut is when drainTimeout gives the node back, or zero.
	timesOut time.Time
}

// timingOf takes a node that is cordoned, or is about to be.
func timingOf(node *corev1.Node, p policy, now time.Time) timing {
	stored := protocol.DrainStatusOf(node)
	now = now.UTC().Truncate(time.Second)
	s := timing{started: cmp.Or(stored.DrainStarted, now), cordoned: now}
	if node.Spec.Unschedulable {
		s.cordoned, s.detachingSince = cmp.Or(stored.DrainResumed, s.started), stored.DrainDetaching
	}
	s.evictFrom = s.cordoned
	if p.delay > 0 {
		// Times are recorded in whole seconds, rounded down.
		s.evictFrom = s.cordoned.Add(p.delay + time.Second)
	}
	if p.timeout > 0 {
		s.timesOut = s.started.Add(p.timeout)
	}
	return s
}

// record goes with the cordon.
func (s timing) record(node *corev1.Node) {
	protocol.EditDrainStatus(node, func(d *protocol.DrainStatus) {
		d.DrainStarted = s.started
		if s.cordoned.After(s.started) {
			d.DrainResumed = s.cordoned
		}
	})
}
