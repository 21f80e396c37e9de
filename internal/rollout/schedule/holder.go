package schedule

import (
	"slices"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// holder is a node with its slot.
type holder struct {
	Node
	slot mcfgv1.Slot
	// isNew says that the stored ledger lacks the slot.
	isNew bool
	// retry says that the node is to try again the target that it rolled back.
	retry bool
	// aimed is the config that this decision sends the node to, if it sends it anywhere.
	aimed *string
}

// MayDrain reports whether a ledger lets the node be drained.
func MayDrain(slots []mcfgv1.Slot, n protocol.Node) bool {
	for _, slot := range slots {
		switch {
		case slot.Node != n.Name || slot.NodeUID != n.UID:
		case slot.AwaitsQuorum:
			return false
		case n.Maintenance != "":
			stay := slot.Maintenance
			// The drain may see that a node is back before the ledger does.
			return stay != nil && n.Maintenance == stayMark(stay) && (!stay.Unbudgeted || !n.Ready() || n.Begun())
		default:
			drains := slot.Purpose == mcfgv1.SlotUpdate || slot.Purpose == mcfgv1.SlotProvisioning
			fits := !slot.Unbudgeted || !n.Ready() || n.Begun()
			return drains && fits && !slot.NoDrain && n.Sequence >= slot.Sequence
		}
	}
	return false
}

// started reports whether the slot's order has reached the node.
func (h *holder) started() bool { return h.Sequence >= h.slot.Sequence }

// spent reports whether the slot's order has reached the node or never can.
func (h *holder) spent() bool { return h.LastSlot() >= h.slot.Sequence }

// finished reports whether the slot can be freed. Time plays no part: a node
// that never comes back must stop the rollout, not be followed by the next.
func (h *holder) finished() bool {
	if h.Excluded {
		return h.spent() && (h.slot.Maintenance == nil || h.LastSlot() >= h.slot.Maintenance.Number)
	}
	return h.settled() && h.stayOver() && !h.MarkedByDrain()
}

// updating reports whether Machinist has work of its own under the slot.
func (h *holder) updating() bool {
	return h.slot.Purpose != mcfgv1.SlotMaintenanceOnly && (!h.settled() || (h.MarkedByDrain() && h.slot.Maintenance == nil))
}

// reclassify makes an update of a slot whose purpose no longer covers what the node does.
func (h *holder) reclassify() {
	// A reboot that was called off can leave the daemon wanting a drain to repair drift.
	persists := h.Answered() && h.Phase == machinistv1.PhaseDraining && !h.RebootDue()
	switch {
	case h.slot.Purpose == mcfgv1.SlotHandover && h.Membership != Moved:
		// The node has nowhere to go after all.
		h.slot.Purpose = mcfgv1.SlotUpdate
		h.renumber()
	case !h.spent():
	case h.slot.Purpose == mcfgv1.SlotMaintenanceOnly && (h.changing() || persists),
		h.slot.Purpose == mcfgv1.SlotProvisioning && !h.Unconfigured:
		h.slot.Purpose, h.slot.Sequence = mcfgv1.SlotUpdate, h.LastSlot()+1
	}
}

// settled reports whether the daemon has nothing left to do under the slot.
func (h *holder) settled() bool {
	switch {
	case !h.spent() || h.MidUpdate():
		return false
	case h.slot.Purpose == mcfgv1.SlotMaintenanceOnly:
		return true
	case h.started() && h.Phase == machinistv1.PhaseRolledBack:
		return h.Healthy()
	case !h.started() || h.Declined() || h.slot.Purpose == mcfgv1.SlotAdoption:
		return true // The node was never disturbed.
	default:
		// Drift may have come before we saw the node Done, and must not hold the others up.
		return (h.State == mcfgv1.NodeDone || h.Drift != "") && h.Healthy()
	}
}

// cleared reports whether the node has been told to go to config, and may be drained.
func (h *holder) cleared(config string) bool {
	return h.started() && h.slot.Purpose == mcfgv1.SlotUpdate && config == h.Desired && !h.retry
}

// taken reports whether the node is out on our account, so that nothing more we
// do to it costs the pool anything.
func (h *holder) taken() bool {
	// Someone may have uncordoned a node that never had room, and it then needs some.
	if h.Ready() && h.slot.Unbudgeted && !h.Begun() {
		return false
	}
	return h.OwnCordon || h.Drained() || h.DrainedForMaintenance() || (!h.Ready() && h.started() && h.slot.Purpose == mcfgv1.SlotUpdate)
}

// steerHolders gives each holder the order that it lacks, if any.
//
// Holding a slot does not by itself entitle a node to go out: another node may
// have failed since, or the slot may only record that the node was found at
// work. So until a node is taken, it has to fit the budget anew in every pass,
// after all the nodes that are out.
func (l *scheduler) steerHolders() {
	for _, h := range l.holders {
		l.working[h.Name] = h.taken() && !h.slot.AwaitsQuorum
	}
	var wishes []wish
	for _, h := range l.holders {
		w, wishful := l.steer(h)
		l.suspendForQuorum(h)
		if wishful {
			wishes = append(wishes, w)
		}
		if !wishful || !h.Ready() {
			l.charge(h)
		}
	}

	// Nodes that are on their way keep their turn.
	slices.SortStableFunc(wishes, func(a, b wish) int { return falseFirst(!a.underWay(), !b.underWay()) })
	denied := 0
	for _, w := range wishes {
		cost := 0
		if w.Ready() {
			cost = 1
		}
		if l.inUse+cost > l.pool.Limit || (w.requests == nil && l.stopped() && !w.underWay()) || l.waitsForQuorum(w.Node, w.underWay()) {
			denied += cost
			l.deny(w.holder)
			l.suspend(w)
			continue
		}
		l.inUse += cost
		l.fulfil(w)
	}
	l.inUse += denied
	l.cancelHandovers()
}

// fulfil lets a holder go on that fits the budget.
func (l *scheduler) fulfil(w wish) {
	l.working[w.Name] = true
	if w.requests != nil {
		l.serve(w.holder, w.requests)
		return
	}
	if w.slot.Unbudgeted && w.Ready() {
		w.slot.Unbudgeted = false
		// A drain that has been refused looks again only when the Node changes.
		if !w.Begun() && !w.OnlyDoneLeft() && w.Phase != machinistv1.PhaseUncordoning {
			w.renumber()
		}
	}
	l.grant(w.holder, w.config)
	l.windDown(w.holder)
}

// wish is what a holder would do if the budget has room: serve requests, or else
// go to a config.
type wish struct {
	*holder
	requests []Request
	config   string
}

func (w wish) underWay() bool {
	return w.cleared(w.config) || (w.requests != nil && (w.staying() || w.cleared(w.Desired)))
}

// stopped reports whether Machinist may start nothing on its own account.
func (l *scheduler) stopped() bool { return l.pool.Paused || l.heldBy != nil }

// steer gives a holder the orders that need no room in the budget, or returns its wish.
func (l *scheduler) steer(h *holder) (w wish, wishful bool) {
	unused := !h.spent() && !h.MidUpdate() && !InMaintenance(h.Node.Node) && h.slot.Purpose != mcfgv1.SlotAdoption
	switch requests := l.servable(h); {
	case h.slot.Purpose == mcfgv1.SlotHandover:
		return wish{}, false
	case unused && !h.Ready() && !h.taken() && l.waitsForQuorum(h.Node, false):
		l.withdraw(h)
		l.windDown(h)
		return wish{}, false
	case len(requests) > 0 && h.Ready():
		return wish{holder: h, requests: requests}, true
	case len(requests) > 0:
		l.working[h.Name] = true
		l.serve(h, requests)
		return wish{}, false
	case h.slot.Purpose == mcfgv1.SlotMaintenanceOnly:
		l.afterRequests(h)
	case h.slot.Purpose == mcfgv1.SlotProvisioning:
		l.steerProvisioning(h)
	case l.callBack(h):
	default:
		if config, wishful := l.steerUpdate(h); wishful {
			return wish{holder: h, config: config}, true
		}
	}
	l.working[h.Name] = h.slot.Purpose != mcfgv1.SlotAdoption
	l.windDown(h)
	return wish{}, false
}

func (l *scheduler) steerUpdate(h *holder) (config string, wishful bool) {
	if h.slot.NoDrain && !l.pool.OutsideWindow && h.Drain.IsDrain() {
		// The leave to drain comes with a write to the Node, which wakes the drain.
		h.slot.NoDrain = false
		h.renumber()
	}
	config, wanted := l.aim(h)
	switch {
	case !wanted:
		l.withdraw(h)
	case h.slot.Purpose == mcfgv1.SlotAdoption && h.started() && config == h.Desired && !h.Drain.IsDrain():
	case h.slot.Purpose == mcfgv1.SlotAdoption && l.pool.adoptable(h.Node):
		l.send(h, config)
	case l.costsNothing(h, config):
		l.grant(h, config)
	default:
		return config, true
	}
	return "", false
}

// costsNothing reports whether the node is out already, or is being called back.
func (l *scheduler) costsNothing(h *holder, config string) bool {
	if h.MidUpdate() {
		return h.taken() || (config == h.Current && config != h.Desired)
	}
	return h.taken() || l.pool.rescues(h.Node) || (!h.Healthy() && h.WantsRepair())
}

// aim returns the config that a holder should be heading for. If wanted is
// false, the pool has nothing to tell it.
func (l *scheduler) aim(h *holder) (config string, wanted bool) {
	target := l.pool.Target
	switch {
	case h.Membership == Moved:
		return "", false
	case !h.MidUpdate():
		// Yet to start, or finished but unwell. Someone else may have cordoned
		// it meanwhile, for work of their own.
		yielded := h.Cordoned && h.slot.Purpose == mcfgv1.SlotUpdate && !h.DrainedForMaintenance()
		if !yielded && l.pool.Behind(h.Node) && (h.Healthy() || h.spent() || !h.WantsRepair()) && l.mayStart(h) {
			return target, true
		}
		return h.Current, !h.spent() && l.mayRepair(h.Node)
	case target == "":
		return h.Desired, true
	case l.pool.Behind(h.Node) && l.mayStart(h):
		return target, true
	case h.Desired == target && (!l.halted() || h.Activated() || h.HasRolledBack(target) || l.pool.adoptable(h.Node)):
		// Under a halt, a trial that has begun is still the node's to end.
		return target, true
	default:
		return h.Current, true
	}
}

// mayStart reports whether a holder that is behind may turn to the target.
func (l *scheduler) mayStart(h *holder) bool {
	// An update that has the node out already may change its aim at any hour.
	inFlight := h.taken() && h.updating()
	if l.stopped() || l.resting(h.Node) || (!inFlight && l.needsWindow(h.Node)) || !l.letIn(h.Node) {
		return false
	}
	h.retry = h.HasRolledBack(l.pool.Target)
	return true
}

// charge counts a holder against the budget.
func (l *scheduler) charge(h *holder) {
	if h.slot.Purpose != mcfgv1.SlotProvisioning && (h.slot.Purpose != mcfgv1.SlotAdoption || !h.Ready()) {
		l.inUse++
	}
}

func (l *scheduler) grant(h *holder, config string) {
	if !h.cleared(config) {
		// Outside the windows only a node that is out already keeps its leave to drain.
		h.slot.NoDrain = l.pool.OutsideWindow && (h.slot.NoDrain || !h.taken())
		h.slot.Purpose = mcfgv1.SlotUpdate
		l.send(h, config)
	}
}

// deny handles a holder that must not go out now.
func (l *scheduler) deny(h *holder) {
	switch {
	case !h.MidUpdate():
		l.withdraw(h)
	case h.slot.Purpose != mcfgv1.SlotUpdate:
	case l.pool.Target != "" && h.Desired != l.pool.Target && h.Desired != h.Current:
		l.send(h, h.Current)
	default:
		h.renumber() // It waits.
	}
}

// renumber gives the slot a number that the node has not been sent. Until it is,
// the node is not drained.
func (h *holder) renumber() { h.slot.Sequence = max(h.slot.Sequence, h.LastSlot()+1) }

func (l *scheduler) send(h *holder, config string) {
	h.renumber()
	h.aimed = &config
	if h.slot.Purpose == mcfgv1.SlotUpdate && !h.Ready() && !h.OwnCordon && !h.Drained() && !h.DrainedForMaintenance() {
		h.slot.Unbudgeted = true
	}
	order := l.orderFor(h.Name)
	order.Withdraw, order.Admission, order.Config = false, max(order.Admission, h.slot.Sequence), config
	order.Adoption = h.slot.Purpose == mcfgv1.SlotAdoption
	if h.retry && config == h.Rollback.Config {
		order.Retry = h.Rollback.ID
	}
	if config != h.Current && h.Deferred != (protocol.Deferral{}) {
		order.Defer = &protocol.Deferral{}
	}
}

// withdraw spends an unused slot. It stays in the ledger until the Node shows
// that, because a frozen leader may be about to use it.
func (l *scheduler) withdraw(h *holder) {
	if !h.spent() {
		order := l.orderFor(h.Name)
		order.Admission = max(order.Admission, h.slot.Sequence)
	}
}
