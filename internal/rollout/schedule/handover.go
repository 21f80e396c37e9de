package schedule

import (
	"slices"
	"time"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
)

// A node that an edit of nodeSelector sends to another pool stays a member until it
// gets a Handover slot. While this pool holds that slot, the other one may admit the
// node. Its order spends the slot's number, and the slot is freed like any other.

// handoverGrace is how long the next pool has to start a node while other work waits for its slot.
const handoverGrace = 5 * time.Second

// admitHandover lets a node go to its next pool, if this one can spare it.
func (a *admission) admitHandover(n Node) {
	switch {
	case n.Next == "" || a.admitted[n.Name] || a.pool.Paused || !n.Ready() || n.Removing:
	case a.pool.OutsideWindow:
		a.wait(mcfgv1.NoticeOutsideWindow, n)
	case a.hasRoom() && a.NextHold.UID == "":
		a.inUse++
		a.admitted[n.Name] = true
		a.take(n, mcfgv1.SlotHandover)
	}
}

// cancelHandovers takes back the nodes that their next pool has not started, if they
// may no longer go. Spending the slot's number voids an order that is on its way.
func (l *scheduler) cancelHandovers() {
	for _, h := range l.holders {
		mayGo := !l.stopped() && !l.pool.OutsideWindow && l.inUse <= l.pool.Limit && h.Ready() && !h.Excluded && !h.Removing
		if h.slot.Purpose == mcfgv1.SlotHandover && !h.spent() && !mayGo {
			l.cancelHandover(h)
		}
	}
}

func (l *scheduler) cancelHandover(h *holder) {
	h.slot.Purpose = mcfgv1.SlotUpdate
	l.withdraw(h)
}

// noteCrowded records that a node could start its update if there were room. When two pools
// swap nodes, each has a slot for the other to use, and the later one by name gives way.
func (l *scheduler) noteCrowded(n Node) {
	if !l.halted() && (!l.pool.NeedsCanaries() || l.vacancies > 0) && n.From < l.pool.Name {
		l.crowded = true
	}
}

// yieldHandover frees a slot that the next pool does not use, as when that one is paused.
func (l *scheduler) yieldHandover() {
	i := slices.IndexFunc(l.holders, func(h *holder) bool {
		return h.slot.Purpose == mcfgv1.SlotHandover && !h.spent() && !l.now.Time.Before(h.slot.Since.Add(handoverGrace))
	})
	if l.crowded && i >= 0 {
		l.cancelHandover(l.holders[i])
	}
}

// recordJoins writes the pool's name on the members that it has sent no config yet. Without
// that, a slip would send them back to their last pool, past this one's pause and budget.
func (l *scheduler) recordJoins() {
	holding := map[string]bool{}
	for _, h := range l.holders {
		holding[h.Name] = true
	}
	for _, n := range l.idle {
		// Most new nodes get their first config in a moment, which says the same.
		if n.LastPool != l.pool.Name && n.From == "" && !holding[n.Name] && (n.LastPool != "" || l.pool.Paused) {
			l.orderFor(n.Name).Join = l.pool.Name
		}
	}
}
