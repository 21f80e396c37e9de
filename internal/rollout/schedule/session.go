package schedule

import (
	"strconv"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// A maintenance session is the time for which requests keep a node drained. This file
// opens and ends it, and serve.go says what happens in between.
//
// Each session takes the node's next sequence number. Once the Node records that
// number, a stale leader cannot reopen the session.

// InMaintenance reports whether a node carries anything that is there for a request.
func InMaintenance(n protocol.Node) bool {
	return n.Maintenance != "" || n.HeldBy != "" || n.RebootDue()
}

func sessionID(m *mcfgv1.SlotMaintenance) string { return strconv.FormatInt(m.Number, 10) }

// sessionReserved reports whether the slot has a session whose number the Node does not show yet.
func (h *holder) sessionReserved() bool {
	return h.slot.Maintenance != nil && h.LastSlot() < h.slot.Maintenance.Number
}

// sessionOpen reports whether the Node shows the slot's session.
func (h *holder) sessionOpen() bool {
	return h.slot.Maintenance != nil && h.Maintenance == sessionID(h.slot.Maintenance)
}

func (h *holder) sessionOver() bool { return !InMaintenance(h.Node.Node) && !h.sessionReserved() }

// renumberSession gives the session a number that the Node lacks, which ends the permission to drain.
func (h *holder) renumberSession() {
	h.slot.Maintenance.Number = max(h.slot.Maintenance.Number, h.LastSlot()+1)
}

// reviewSession brings a slot's session in line with the Node, and with the requests that remain.
func (s *scheduler) reviewSession(h *holder) {
	if h.slot.Maintenance == nil && InMaintenance(h.Node.Node) {
		// Another pool opened the session. It goes on, with no second drain.
		number, err := strconv.ParseInt(h.Maintenance, 10, 32)
		if err != nil || number < 1 || number > h.LastSlot() {
			number = h.LastSlot() + 1
		}
		h.slot.Maintenance = &mcfgv1.SlotMaintenance{Number: number}
	}
	session := h.slot.Maintenance
	if session == nil || (h.sessionOver() && (!h.MarkedByDrain() || h.Drain.IsDrain())) {
		h.slot.Maintenance = nil
		return
	}
	last := session.HoldsPool.UID
	session.HoldsPool = mcfgv1.RequestReference{}
	for _, r := range s.Requests {
		if r.Node == h.Name && r.HoldPool && !r.Finished && (r.UID == last || h.serving(r)) {
			session.HoldsPool, s.poolHolder = r.RequestReference, h
		}
	}
}

// openSession makes sure that the slot has a session, and records whether that has room in the budget.
func (h *holder) openSession() {
	if h.slot.Maintenance == nil {
		h.slot.Maintenance = &mcfgv1.SlotMaintenance{}
	}
	session := h.slot.Maintenance
	if session.Unbudgeted && h.Ready() {
		// The new number makes for a write to the Node, which wakes the drain controller.
		h.renumberSession()
	}
	// A cordon can be lifted even after the drain, and the node then needs room.
	session.Unbudgeted = !h.Ready() && (session.Unbudgeted || !h.alreadyOut())
}

func (h *holder) session() Session { return Session{h.Maintenance, h.HeldBy, h.Reboot} }

func (s *scheduler) writeSession(h *holder, next Session) {
	if next != h.session() || h.sessionReserved() {
		order := s.orderFor(h.Name)
		order.Session, order.Sequence = &next, max(order.Sequence, h.slot.Maintenance.Number)
	}
}

// afterRequests handles a slot whose requests are gone. A pending update may use the drain that they leave behind.
func (s *scheduler) afterRequests(h *holder) {
	if h.Membership != Moved && h.RebootDue() && !h.Begun() {
		s.send(h, h.CurrentRevision()) // A new order makes the daemon ask for its uncordon.
	} else if h.sessionOpen() && h.DrainedForMaintenance() {
		s.startPendingUpdate(h)
	}
	if !h.sent {
		s.withdraw(h)
	}
}

// endSession is for a holder that has no request to serve. The session lasts until the
// daemon's work is over, so that the cordon is not lifted in between.
func (s *scheduler) endSession(h *holder) {
	if h.slot.Maintenance == nil {
		return
	}
	h.slot.Maintenance.Serving = mcfgv1.RequestReference{}
	if h.Excluded {
		s.writeSession(h, h.session()) // This only uses up the number.
		return
	}
	if h.Membership == Moved && InMaintenance(h.Node.Node) {
		return // Its new pool continues the session.
	}
	var next Session
	if h.Begun() {
		next.Reboot = h.Reboot
	}
	rebootCancelled := h.RebootDue() && h.slot.Purpose == mcfgv1.SlotMaintenanceOnly
	usesDrain := h.DrainedForMaintenance() && (h.sent || s.busy(h)) && !rebootCancelled
	if h.sessionOpen() && (h.Begun() || usesDrain) {
		next.ID = h.Maintenance
	} else if h.Maintenance != "" {
		h.renumberSession()
	}
	s.writeSession(h, next)
}
