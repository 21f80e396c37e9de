package drain

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/machinist-dev/machinist/internal/kube/evict"
	"github.com/machinist-dev/machinist/internal/kube/message"
	"github.com/machinist-dev/machinist/internal/protocol"
)

const (
	// Pods are not cached, so a drain polls, and fast while it may still be a quick one.
	fastInterval = 500 * time.Millisecond
	slowInterval = 2 * time.Second
	// blockedInterval is for when every pod that remains is blocked.
	blockedInterval = 3 * time.Second

	// slowDrain is how long a drain takes to be worth an event, or a write that says what it waits for.
	slowDrain = 10 * time.Second
	// detachTimeout bounds the wait for volumes. A storage driver that is down must not stop a rollout.
	detachTimeout = 2 * time.Minute

	maxText = 2000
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

// progress is how far a drain has come.
type progress struct {
	// blocked is what needs somebody's help, and waiting what should end by itself.
	blocked, waiting []string
	detachingSince   time.Time
	// next is the time until the next reconcile. It is zero when the drain is over.
	next time.Duration
}

// delay returns the progress of a drain that may not evict yet.
func (s timing) delay(now time.Time) (p progress, delayed bool) {
	if !s.evictFrom.After(s.cordoned) || !now.Before(s.evictFrom) {
		return progress{}, false
	}
	// It polls, as the policy may change.
	return progress{
		waiting: []string{"drainDelay to end at " + s.evictFrom.UTC().Format(time.RFC3339)},
		next:    min(s.evictFrom.Sub(now), blockedInterval),
	}, true
}

// after returns the progress of a drain that still has these pods and volumes.
func (s timing) after(pods evict.Result, volumes []string, now time.Time) progress {
	p := progress{blocked: pods.Blocked, waiting: pods.Terminating, next: slowInterval}
	switch {
	case len(pods.Terminating) > 0:
	case len(pods.Blocked) > 0:
		p.next = blockedInterval
		return p
	case len(volumes) == 0:
		return progress{}
	default:
		if p.detachingSince = s.detachingSince; p.detachingSince.IsZero() || p.detachingSince.After(now) {
			p.detachingSince = now.UTC().Truncate(time.Second)
		}
		deadline := s.detachDeadline(p.detachingSince)
		if !now.Before(deadline) {
			return progress{}
		}
		for _, volume := range volumes {
			p.waiting = append(p.waiting, "volume "+volume+" to detach, until "+deadline.UTC().Format(time.RFC3339)+" at most")
		}
	}
	if now.Sub(s.evictFrom) < slowDrain {
		return progress{blocked: p.blocked, next: fastInterval}
	}
	return p
}

// detachDeadline comes before drainTimeout. Otherwise a volume that never
// detaches would have the node drained and given back again and again.
func (s timing) detachDeadline(since time.Time) time.Time {
	deadline := since.Add(detachTimeout)
	if latest := s.timesOut.Add(-2 * slowInterval); !s.timesOut.IsZero() && latest.Before(deadline) {
		return latest
	}
	return deadline
}

// record puts the progress on the Node, from where every status takes it.
func (p progress) record(node *corev1.Node) {
	protocol.EditDrainStatus(node, func(d *protocol.DrainStatus) {
		d.DrainBlocked, d.DrainWaiting, d.DrainDetaching = text(p.blocked), text(p.waiting), p.detachingSince
	})
}

func text(items []string) string { return message.Clip(message.List(items, "; "), maxText) }
