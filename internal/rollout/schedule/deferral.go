package schedule

import (
	"cmp"
	"slices"
	"time"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/kube/message"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// A node whose drain has timed out rests for as long as the drain was given, within these bounds.
const (
	minRest = 10 * time.Second
	maxRest = time.Hour
)

// needsWindow reports whether the node's way to the target has to wait for a window.
func (l *scheduler) needsWindow(n Node) bool {
	if !l.pool.OutsideWindow || l.pool.adoptable(n) {
		return false
	}
	// No forecast knows of drift, so the daemon's own word overrules it.
	knownToDrain := n.Deferred.Config == l.pool.Target || (n.Desired == l.pool.Target && n.Declined() && !n.InPlace)
	return knownToDrain || !l.pool.InPlace[n.Current]
}

// resting reports whether the node's drain for the target has timed out too recently.
func (l *scheduler) resting(n Node) bool {
	return n.Deferred.Config == l.pool.Target && l.now.Time.Before(n.Deferred.Until)
}

// timedOut reports whether a drain on Machinist's own account has taken too long.
// A request's drain is its requester's to give up. A repair's cannot be called off,
// as it leads to the config that the node has.
func (l *scheduler) timedOut(h *holder) bool {
	deadline := l.pool.drainDeadline(h.Node)
	return !deadline.IsZero() && !l.now.Time.Before(deadline) && h.slot.Purpose == mcfgv1.SlotUpdate &&
		!h.Begun() && (h.changing() || h.RebootDue()) &&
		!slices.ContainsFunc(l.requests[h.Name], func(r Request) bool { return !r.Automatic() && r.InProgress(h.Node.Node) })
}

func (p Pool) drainDeadline(n Node) time.Time {
	if p.DrainTimeout == 0 || n.DrainStarted.IsZero() {
		return time.Time{}
	}
	// The start is recorded in whole seconds, rounded down.
	return n.DrainStarted.Add(p.DrainTimeout + time.Second)
}

// callBack re-aims a holder at its current config if its drain has timed out, or may
// not be made at this hour. The Node records that, so the pool's status need not.
func (l *scheduler) callBack(h *holder) bool {
	deferral := protocol.Deferral{Config: l.pool.Target}
	switch {
	case h.Membership == Moved:
		return false
	case l.timedOut(h):
		deferral.Until = l.now.Add(min(max(l.pool.DrainTimeout, minRest), maxRest)).UTC().Truncate(time.Second)
		deferral.Cause = message.Clip(cmp.Or(h.DrainBlocked, h.DrainWaiting), maxReason)
	case !h.slot.NoDrain || !l.pool.OutsideWindow || !h.changing() || h.Begun() || h.Drain != protocol.Drain(h.Desired):
		return false
	default:
		deferral.Config = h.Desired
	}
	l.send(h, h.Current)
	l.orderFor(h.Name).Defer = &deferral
	return true
}

// Deadlines returns the times at which a decision may change with no event to say so.
func (p Pool) Deadlines() []time.Time {
	times := p.changeDeadlines()
	for _, slot := range p.Slots {
		if slot.Purpose == mcfgv1.SlotHandover {
			times = append(times, slot.Since.Add(handoverGrace))
		}
	}
	for _, n := range p.Nodes {
		times = append(times, n.Deferred.Until, p.drainDeadline(n))
	}
	return slices.DeleteFunc(times, time.Time.IsZero)
}
