package schedule

import (
	"slices"
	"time"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
)

// Patience is how long a daemon may leave an order unanswered before a request
// that waits for the node gets it.
const AnswerTimeout = 2 * time.Minute

// stuck reports whether the daemon's work gets nowhere and can be put off. A request
// does not wait for such work: it may be what mends the node.
func (l *scheduler) stuck(h *holder) bool {
	refused := h.Failed() && (h.Answered() || h.Attempt == "")
	silent := h.State != mcfgv1.NodeWorking && l.now.Sub(h.slot.Since.Time) >= AnswerTimeout
	return h.MidUpdate() && !h.Begun() && (refused || silent || !h.Healthy() || !h.started())
}

// busy reports whether a request has to wait for the daemon.
func (l *scheduler) busy(h *holder) bool { return h.Begun() || (h.MidUpdate() && !l.stuck(h)) }

// servable returns the requests that a holder may serve, in order.
func (l *scheduler) servable(h *holder) []Request {
	all := l.requests[h.Name]
	if len(all) == 0 || !l.takesRequests(h) {
		return nil
	}
	var keeper *Request
	if i := slices.IndexFunc(all, h.holdsPoolFor); i >= 0 {
		keeper = &all[i]
	}
	var list []Request
	for _, r := range all {
		switch {
		case r.Automatic() && !r.HoldPool && l.timedOut(h):
		case r.InProgress(h.Node.Node), h.holdsPoolFor(r) && l.mayBegin(r, h.Node):
			list = append(list, r)
		case !l.mayBegin(r, h.Node), l.heldBy != nil && l.heldBy != h:
		case keeper != nil && !r.mayJoin(*keeper):
		case !r.HoldPool:
			list = append(list, r)
		case len(list) == 0 && l.alone(h):
			return []Request{r}
		}
	}
	return list
}

// mayJoin reports whether a request may be served along with one that holds the pool.
func (r Request) mayJoin(keeper Request) bool { return keeper.Reboot && r.Reboot && !r.HoldPool }

// takesRequests is false for a slot outside the budget, unless its node needs mending.
func (l *scheduler) takesRequests(h *holder) bool {
	outside := h.slot.Purpose == mcfgv1.SlotAdoption || h.slot.Purpose == mcfgv1.SlotProvisioning
	return h.Membership != Moved && (!outside || l.stuck(h))
}

func (h *holder) holdsPoolFor(r Request) bool {
	return h.slot.Maintenance != nil && r.HoldPool && h.slot.Maintenance.HoldsPool.UID == r.UID
}

// alone reports whether nothing is in flight in the pool, on this holder or elsewhere.
func (l *scheduler) alone(h *holder) bool {
	inUse := slices.ContainsFunc(l.requests[h.Name], func(r Request) bool { return r.InProgress(h.Node.Node) })
	return len(l.holders) == 1 && !inUse && !l.busy(h)
}

// openStay makes sure that the holder has a stay, and records whether that has room in the budget.
func (h *holder) openStay() {
	if h.slot.Maintenance == nil {
		h.slot.Maintenance = &mcfgv1.SlotMaintenance{}
	}
	stay := h.slot.Maintenance
	if stay.Unbudgeted && h.Ready() {
		// The leave to drain comes with a write to the Node, which wakes the drain.
		h.renumberStay()
	}
	// A cordon can be lifted even after the drain, and the node then needs room.
	stay.Unbudgeted = !h.Ready() && (stay.Unbudgeted || !h.taken())
}

// serve gives a holder to the request whose turn it is.
func (l *scheduler) serve(h *holder, requests []Request) {
	h.openStay()
	turn := l.turnOf(h, requests)
	released := h.HeldBy != "" && !turn.Holds(h.Node.Node)
	if released {
		h.slot.Since = l.now
	}
	h.slot.Maintenance.Serving = turn.RequestReference
	if turn.HoldPool {
		h.slot.Maintenance.HoldsPool, l.heldBy = turn.RequestReference, h
	}
	h.slot.Purpose = purposeServing(h, turn)

	hold, reboot := "", ""
	if h.Begun() || slices.ContainsFunc(requests, func(r Request) bool { return r.RebootOrdered(h.Node.Node) }) {
		reboot = h.Reboot
	}
	switch {
	case turn.Holds(h.Node.Node):
		hold = h.HeldBy
	case turn.Reboot && l.mayOrderReboot(h):
		reboot = l.orderReboot(h, requests)
	case turn.Reboot || l.busy(h):
		l.carryOn(h)
	case released && !slices.ContainsFunc(requests, func(r Request) bool { return r.Reboot }) && l.startPending(h):
		// The config goes between two requests, so that no series of them starves it.
	default:
		hold, reboot = turn.holdMark(), ""
	}
	if h.aimed == nil && !h.changing() {
		l.withdraw(h)
	}
	l.mark(h, hold, reboot)
}

// turnOf picks the request that has the node, or else the first.
func (l *scheduler) turnOf(h *holder, requests []Request) Request {
	for _, first := range []func(Request) bool{
		func(r Request) bool { return r.Holds(h.Node.Node) },
		func(r Request) bool { return r.HoldPool },
		func(r Request) bool { return !r.Reboot && h.RebootDue() && l.stuck(h) },
		func(r Request) bool { return r.RebootOrdered(h.Node.Node) },
	} {
		if i := slices.IndexFunc(requests, first); i >= 0 {
			return requests[i]
		}
	}
	return requests[0]
}

// purposeServing keeps a slot an update for as long as a pause would have to wait for it.
func purposeServing(h *holder, turn Request) mcfgv1.SlotPurpose {
	if turn.Automatic() || h.updating() {
		return mcfgv1.SlotUpdate
	}
	return mcfgv1.SlotMaintenanceOnly
}

// carryOn steers an update that requests wait for.
func (l *scheduler) carryOn(h *holder) {
	if h.slot.Purpose == mcfgv1.SlotUpdate && h.MidUpdate() && (!h.RebootDue() || h.Begun()) && (h.started() || h.taken()) {
		config, _ := l.aim(h)
		l.grant(h, config)
	}
}

// startPending sends a node that is out for requests to its pending config, if it may go.
func (l *scheduler) startPending(h *holder) bool {
	if h.MidUpdate() || !l.pool.Behind(h.Node) || (!h.Healthy() && !l.pool.rescues(h.Node)) || !l.mayStart(h) {
		return false
	}
	h.slot.Purpose, h.slot.Since, h.slot.NoDrain = mcfgv1.SlotUpdate, l.now, l.pool.OutsideWindow
	l.send(h, l.pool.Target)
	return true
}

// mayOrderReboot reports whether the daemon can take a reboot, or a change to one.
func (l *scheduler) mayOrderReboot(h *holder) bool {
	// Until their status says so, the Node is the only record that requests were served.
	unrecorded := slices.ContainsFunc(l.pool.Requests, func(r Request) bool { return r.Node == h.Name && !r.Finished && r.Rebooted(h.Node.Node) })
	concluding := h.Phase == machinistv1.PhaseUncordoning && h.Answered() && h.Healthy() && !h.Failed()
	return !h.Begun() && !unrecorded && !concluding
}

// orderReboot has all the Reboot requests share one reboot, and returns its mark.
func (l *scheduler) orderReboot(h *holder, requests []Request) string {
	sharers := slices.DeleteFunc(slices.Clone(requests), func(r Request) bool { return !r.Reboot })
	sharers = sharers[:min(len(sharers), maxSharers)]
	mark := h.Reboot
	if slices.ContainsFunc(sharers, func(r Request) bool { return !r.RebootOrdered(h.Node.Node) }) {
		mark = rebootMark(sharers)
	}
	config, along := l.takenAlong(h)
	if along || slices.ContainsFunc(sharers, Request.Automatic) {
		h.slot.Purpose = mcfgv1.SlotUpdate
	}
	if !h.RebootDue() {
		h.slot.Since = l.now
	}
	if mark != h.Reboot || config != h.Desired || !h.started() || h.retry {
		h.slot.NoDrain = false
		l.send(h, config)
	}
	return mark
}

// takenAlong returns the config for a node to reboot into, and whether that is an update.
func (l *scheduler) takenAlong(h *holder) (config string, along bool) {
	target := l.pool.Target
	switch {
	case h.changing() && h.cleared(h.Desired) && (target == "" || (h.Desired == target && !l.halted() && !h.HasRolledBack(target))):
		return h.Desired, true
	case target == "" || l.pool.Paused || h.Membership != Member || (l.heldBy != nil && l.heldBy != h):
	case !h.Healthy() && !l.pool.rescues(h.Node):
	case h.Current == target && !h.Awaiting():
	case (l.pool.Behind(h.Node) || (h.changing() && !h.HasRolledBack(target))) && l.letIn(h.Node):
		h.retry = h.HasRolledBack(target)
		return target, true
	}
	return h.Current, false
}
