package schedule

import mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"

// mayRepair reports whether anything but its turn keeps a drifted node from putting
// its present config right. Drift may be why it is unhealthy, so that is no obstacle
// to a repair in place.
func (l *scheduler) mayRepair(n Node) bool {
	if n.Membership != Member || !n.WantsRepair() || l.stopped() || n.Cordoned || n.Removing {
		return false
	}
	return n.InPlace || (n.Healthy() && !l.pool.OutsideWindow)
}

// admitRepair is for a node that could not be sent to the target, which would repair it
// too: the target may be halted, or wait for canaries or a window.
func (a *admission) admitRepair(n Node) {
	switch {
	case a.admitted[n.Name] || !a.mayRepair(n) || len(a.holders) >= MaxSlots:
		return
	case n.Ready() && (!a.hasRoom() || a.NextHold.UID != "" || (!n.InPlace && n.Domain != a.domain)):
		return
	case a.waitsForQuorum(n, false):
		return
	case n.Ready():
		a.inUse++
	}
	h := a.admitAs(n, mcfgv1.SlotUpdate)
	h.slot.NoDrain = a.pool.OutsideWindow
	a.send(h, n.Current)
}
