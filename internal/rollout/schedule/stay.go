package schedule

import (
	"slices"
	"strconv"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// A stay is the time for which NodeMaintenances keep a node drained. This file opens
// and closes it; turn.go says what happens in between.
//
// A stay takes its number from the node's slots, and every write for it spends that
// number. So a Node that shows the number and no maintenance is past the stay, and
// no frozen leader can open it again.

// InMaintenance reports whether a node carries anything that is there for a request.
func InMaintenance(n protocol.Node) bool {
	return n.Maintenance != "" || n.HeldBy != "" || n.RebootDue()
}

func stayMark(m *mcfgv1.SlotMaintenance) string { return strconv.FormatInt(m.Number, 10) }

// staying reports whether the Node shows the stay that the ledger has.
func (h *holder) staying() bool {
	return h.slot.Maintenance != nil && h.Maintenance == stayMark(h.slot.Maintenance)
}

func (h *holder) stayOver() bool {
	return !InMaintenance(h.Node.Node) && (h.slot.Maintenance == nil || h.LastSlot() >= h.slot.Maintenance.Number)
}

// reviewStay squares a slot's stay with the Node, and with the requests that remain.
func (l *scheduler) reviewStay(h *holder) {
	if h.slot.Maintenance == nil && InMaintenance(h.Node.Node) {
		// It was opened under another ledger, and goes on with no second drain.
		number, err := strconv.ParseInt(h.Maintenance, 10, 32)
		if err != nil || number < 1 || number > h.LastSlot() {
			number = h.LastSlot() + 1
		}
		h.slot.Maintenance = &mcfgv1.SlotMaintenance{Number: number}
	}
	stay := h.slot.Maintenance
	switch {
	case stay == nil:
		return
	case h.stayOver() && (!h.MarkedByDrain() || h.Drain.IsDrain()):
		h.slot.Maintenance = nil
		return
	}
	holder := stay.HoldsPool.UID
	stay.HoldsPool = mcfgv1.RequestReference{}
	for _, r := range l.pool.Requests {
		if r.Node == h.Name && r.HoldPool && !r.Finished && (r.UID == holder || r.InProgress(h.Node.Node)) {
			stay.HoldsPool, l.heldBy = r.RequestReference, h
		}
	}
}

// mark has the Node carry a hold and a reboot, within a stay that it opens if need be.
func (l *scheduler) mark(h *holder, hold, reboot string) {
	if !h.staying() {
		h.renumberStay()
	}
	l.restay(h, Stay{Maintenance: stayMark(h.slot.Maintenance), Hold: hold, Reboot: reboot})
}

// renumberStay gives the stay a number that the Node lacks, which ends the leave to drain.
func (h *holder) renumberStay() {
	h.slot.Maintenance.Number = max(h.slot.Maintenance.Number, h.LastSlot()+1)
}

func (l *scheduler) restay(h *holder, next Stay) {
	if number := h.slot.Maintenance.Number; next != stayOf(h.Node.Node) || h.LastSlot() < number {
		order := l.orderFor(h.Name)
		order.Stay, order.Admission = &next, max(order.Admission, number)
	}
}

// suspend stops the drain of a stay that no longer fits the budget. A request that
// has the node keeps it.
func (l *scheduler) suspend(w wish) {
	if w.slot.Maintenance == nil {
		return
	}
	if InMaintenance(w.Node.Node) {
		w.renumberStay()
	}
	if !slices.ContainsFunc(w.requests, func(r Request) bool { return r.InProgress(w.Node.Node) }) {
		l.windDown(w.holder)
	}
}

// afterRequests steers a slot whose requests are gone. The node's pending config
// may use the drain that they leave behind.
func (l *scheduler) afterRequests(h *holder) {
	switch {
	case h.Membership == Moved:
	case h.RebootDue() && !h.Begun():
		l.send(h, h.Current) // A new order has the daemon ask for its uncordon.
	case h.staying() && h.DrainedForMaintenance():
		l.startPending(h)
	}
	if h.aimed == nil {
		l.withdraw(h)
	}
}

// windDown ends the stay of a holder that has no request to serve. The stay
// outlasts the daemon's work, so that the cordon is not lifted in between.
func (l *scheduler) windDown(h *holder) {
	stay := h.slot.Maintenance
	if stay == nil {
		return
	}
	stay.Serving = mcfgv1.RequestReference{}
	if h.Membership == Moved && InMaintenance(h.Node.Node) && !h.Excluded {
		return // Its new pool carries on.
	}
	next := Stay{}
	if h.Begun() {
		next.Reboot = h.Reboot
	}
	working := h.aimed != nil || (h.MidUpdate() && !l.stuck(h))
	calledOff := h.RebootDue() && h.slot.Purpose == mcfgv1.SlotMaintenanceOnly
	switch {
	case h.Excluded:
		if h.LastSlot() < stay.Number {
			l.restay(h, stayOf(h.Node.Node))
		}
		return
	case h.staying() && (h.Begun() || (h.DrainedForMaintenance() && working && !calledOff)):
		next.Maintenance = h.Maintenance
	case h.Maintenance != "":
		h.renumberStay()
	}
	l.restay(h, next)
}

// Abandoned returns the order that frees a node which no ledger will, because its
// pool is gone. A request that has the node keeps it until it is deleted.
func Abandoned(n protocol.Node, requests []Request) (order Order, needed bool) {
	inUse := slices.ContainsFunc(requests, func(r Request) bool { return r.Node == n.Name && !r.Finished && r.Holds(n) })
	if n.Excluded || !InMaintenance(n) || inUse || (n.RebootDue() && n.Begun()) {
		return Order{}, false
	}
	return Order{Node: n.Name, Withdraw: true, Stay: &Stay{}}, true
}
