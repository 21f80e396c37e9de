package budget

import (
	"slices"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/nodestate"
)

// holder is a node with its slot.
type holder struct {
	Node
	slot mcfgv1.Slot
	// retry says that the node is to try again the target that it rolled back.
	retry bool
}

// MayDrain reports whether a ledger lets the node be drained.
func MayDrain(slots []mcfgv1.Slot, n nodestate.Node) bool {
	for _, slot := range slots {
		if slot.Node == n.Name && slot.NodeUID == n.UID {
			return slot.Purpose == mcfgv1.SlotUpdate && n.Admission >= slot.Admission
		}
	}
	return false
}

// started reports whether the slot's order has reached the node.
func (h *holder) started() bool { return h.Admission >= h.slot.Admission }

// spent reports whether the slot's order has reached the node or never can.
func (h *holder) spent() bool { return h.LastSlot() >= h.slot.Admission }

// finished reports whether the slot can be freed. Time plays no part: a node
// that never comes back must stop the rollout, not be followed by the next.
func (h *holder) finished() bool {
	switch {
	case !h.spent():
		return false
	case h.Excluded:
		return true
	case h.MidUpdate():
		return false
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
	return h.OwnCordon || h.Drained() || (!h.Ready() && h.started() && h.slot.Purpose == mcfgv1.SlotUpdate)
}

// steerHolders gives each holder the order that it lacks, if any.
//
// Holding a slot does not by itself entitle a node to go out: another node may
// have failed since, or the slot may only record that the node was found at
// work. So until a node is taken, it has to fit the budget anew in every pass,
// after all the nodes that are out.
func (l *ledger) steerHolders() {
	type wish struct {
		*holder
		config string
	}
	var wishes []wish
	for _, h := range l.holders {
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
			wishes = append(wishes, wish{h, config})
			if h.Ready() {
				continue
			}
		}
		l.charge(h)
	}

	// Nodes that are on their way keep their turn.
	slices.SortStableFunc(wishes, func(a, b wish) int { return falseFirst(!a.cleared(a.config), !b.cleared(b.config)) })
	denied := 0
	for _, w := range wishes {
		cost := 0
		if w.Ready() {
			cost = 1
		}
		if l.inUse+cost <= l.pool.Limit && (!l.pool.Paused || w.cleared(w.config)) {
			l.inUse += cost
			l.grant(w.holder, w.config)
		} else {
			denied += cost
			l.deny(w.holder)
		}
	}
	l.inUse += denied
}

// costsNothing reports whether the node is out already, or is being called back.
func (l *ledger) costsNothing(h *holder, config string) bool {
	if h.MidUpdate() {
		return h.taken() || (config == h.Current && config != h.Desired)
	}
	return h.taken() || l.pool.rescues(h.Node)
}

// aim returns the config that a holder should be heading for. If wanted is
// false, the pool has nothing to tell it.
func (l *ledger) aim(h *holder) (config string, wanted bool) {
	target := l.pool.Target
	switch {
	case h.Standing == Moved:
		return "", false
	case !h.MidUpdate():
		// Yet to start, or finished but unwell. Someone else may have cordoned
		// it meanwhile, for work of their own.
		yielded := h.Cordoned && h.slot.Purpose == mcfgv1.SlotUpdate
		return target, !yielded && l.pool.Behind(h.Node) && l.mayStart(h)
	case target == "":
		return h.Desired, true
	case l.pool.Behind(h.Node) && l.mayStart(h):
		return target, true
	case h.Desired == target && (!l.halted() || h.Activated() || h.Shuns(target) || l.pool.adoptable(h.Node)):
		// Under a halt, a trial that has begun is still the node's to end.
		return target, true
	default:
		return h.Current, true
	}
}

// mayStart reports whether a holder that is behind may turn to the target.
func (l *ledger) mayStart(h *holder) bool {
	if l.pool.Paused || !l.letIn(h.Node) {
		return false
	}
	h.retry = h.Shuns(l.pool.Target)
	return true
}

// charge counts a holder against the budget.
func (l *ledger) charge(h *holder) {
	if h.slot.Purpose == mcfgv1.SlotUpdate || !h.Ready() {
		l.inUse++
	}
}

func (l *ledger) grant(h *holder, config string) {
	if !h.cleared(config) {
		h.slot.Purpose = mcfgv1.SlotUpdate
		l.send(h, config)
	}
}

// deny handles a holder that must not go out now.
func (l *ledger) deny(h *holder) {
	switch {
	case !h.MidUpdate():
		l.withdraw(h)
	case h.slot.Purpose != mcfgv1.SlotUpdate:
	case l.pool.Target != "" && h.Desired != l.pool.Target && h.Desired != h.Current:
		l.send(h, h.Current)
	default:
		// It waits. Under a number that it has not been sent, it is not drained.
		h.slot.Admission = max(h.slot.Admission, h.LastSlot()+1)
	}
}

func (l *ledger) send(h *holder, config string) {
	h.slot.Admission = max(h.slot.Admission, h.LastSlot()+1)
	order := Order{Node: h.Name, Admission: h.slot.Admission, Config: config}
	if h.retry && config == h.Rollback.Config {
		order.Retry = h.Rollback.ID
	}
	l.orders = append(l.orders, order)
}

// withdraw spends an unused slot. It stays in the ledger until the Node shows
// that, because a frozen leader may be about to use it.
func (l *ledger) withdraw(h *holder) {
	if !h.spent() {
		l.orders = append(l.orders, Order{Node: h.Name, Admission: h.slot.Admission, Withdraw: true})
	}
}
