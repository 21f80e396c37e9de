package budget

import mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"

// A node that an edit of nodeSelector sends to another pool stays a member until it
// gets a Handover slot. While this pool holds that slot, the other one may admit the
// node. Its order spends the slot's number, and the slot is freed like any other.

// admitHandover lets a node go to its next pool, if this one can spare it.
func (a *admission) admitHandover(n Node) {
	switch {
	case n.Next == "" || a.admitted[n.Name] || a.pool.Paused || !n.Ready() || n.Removing:
	case a.pool.Closed:
		a.wait(mcfgv1.NoticeOutsideWindow, n)
	case a.hasRoom() && a.Barrier.UID == "":
		a.inUse++
		a.admitted[n.Name] = true
		a.take(n, mcfgv1.SlotHandover)
	}
}

// cancelHandovers takes back the nodes that their next pool has not started, if they
// may no longer go. Spending the slot's number voids an order that is on its way.
func (l *ledger) cancelHandovers() {
	for _, h := range l.holders {
		if h.slot.Purpose == mcfgv1.SlotHandover && !h.spent() && (l.stopped() || l.pool.Closed || l.inUse > l.pool.Limit || h.Excluded) {
			h.slot.Purpose = mcfgv1.SlotUpdate
			l.withdraw(h)
		}
	}
}
