package schedule

import (
	"cmp"
	"slices"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
)

// Outlook is what a node's pods mean for its admission.
type DrainForecast struct {
	// Waiting says that pods have to finish by themselves, and Blocked that a
	// PodDisruptionBudget would hold some now.
	Waiting, Blocked bool
	// Occupied says that pods run there which the unconfigured taint would have kept
	// off, so that the node cannot have registered with it.
	Occupied bool
}

// Unsurveyed returns the nodes that a decision admits with no Outlook, where theirs
// matters. Deciding again with it may choose better ones.
func (p Pool) NeedForecast(d Decision) (nodes []string) {
	for _, slot := range d.Slots {
		_, known := p.Forecasts[slot.Node]
		drains := slot.Purpose == mcfgv1.SlotUpdate && !slot.NoDrain && slot.Maintenance == nil
		if !known && (drains || slot.Purpose == mcfgv1.SlotProvisioning) &&
			!slices.ContainsFunc(p.Slots, func(old mcfgv1.Slot) bool { return old.Node == slot.Node }) {
			nodes = append(nodes, slot.Node)
		}
	}
	return nodes
}

// admission hands out the slots that are left.
type admission struct {
	*scheduler
	// line has the requests that wait for a slot, in order.
	line []Request
	// admitted has the nodes that have been dealt with.
	admitted map[string]bool
	// domain is the one in which Machinist may start work of its own.
	domain string
}

func (l *scheduler) admit() {
	a := &admission{scheduler: l, admitted: map[string]bool{}}
	for _, h := range l.holders {
		a.admitted[h.Name] = true
	}
	a.untaint()
	if l.heldBy != nil {
		l.UpdateIsNext = l.pool.UpdateIsNext
		return
	}
	a.provision()
	candidates := a.candidates()
	a.line = slices.DeleteFunc(slices.Clone(l.queue), func(r Request) bool { return !l.mayBegin(r, l.node(r.Node)) })
	a.domain = a.openDomain(candidates)
	a.admitOut()

	l.UpdateIsNext = l.pool.UpdateIsNext
	for _, n := range candidates {
		a.admitUpdate(n)
	}
	for _, n := range l.idle {
		a.admitRepair(n)
	}
	for a.admitRequest() {
	}
	for _, n := range l.idle {
		a.admitHandover(n)
	}
	l.UpdateIsNext = l.UpdateIsNext && slices.ContainsFunc(candidates, func(n Node) bool { return !a.admitted[n.Name] })
}

// candidates returns the nodes that wait for an update, the first to go first.
func (a *scheduler) candidates() []Node {
	if a.pool.Paused {
		return nil
	}
	candidates := slices.DeleteFunc(slices.Clone(a.idle), func(n Node) bool {
		return !a.pool.Behind(n) || (!n.Healthy() && !a.pool.rescues(n)) || (a.pool.unconfigured(n) && !a.pool.adoptable(n))
	})
	slices.SortFunc(candidates, a.pool.compare)
	return candidates
}

func (a *admission) admitUpdate(n Node) {
	switch {
	case a.admitted[n.Name] || len(a.holders) >= MaxSlots || a.heldBy != nil:
	case a.pool.adoptable(n):
		a.admitted[n.Name] = true
		a.send(a.take(n, mcfgv1.SlotAdoption), a.pool.Target)
	case a.resting(n):
	case a.needsWindow(n):
		a.wait(mcfgv1.NoticeOutsideWindow, n)
	case !n.Healthy():
		if !a.waitsForQuorum(n, false) && a.letIn(n) {
			a.start(n) // It is counted already.
		}
	case !n.Ready():
	case n.Domain != a.domain:
		a.Domain = a.domain
		a.wait(mcfgv1.NoticeTopology, n)
	case !a.requested(n):
		a.admitWithinBudget(n)
	}
}

// admitWithinBudget has updates and requests take turns at the free slots.
func (a *admission) admitWithinBudget(n Node) {
	if !a.UpdateIsNext {
		a.admitRequest()
	}
	if !a.hasRoom() {
		a.noteCrowded(n)
	}
	if a.hasRoom() && (a.UpdateIsNext || a.NextHold.UID == "") && !a.waitsForQuorum(n, false) && a.letIn(n) {
		a.inUse++
		a.UpdateIsNext = false
		a.start(n)
	}
}

func (a *admission) hasRoom() bool {
	return a.inUse < a.pool.Limit && len(a.holders) < MaxSlots && a.heldBy == nil
}

// requested reports whether a request will bring the node's update along, with one drain for both.
func (a *admission) requested(n Node) bool {
	return slices.ContainsFunc(a.requests[n.Name], func(r Request) bool { return a.mayBegin(r, n) })
}

// admitOut serves the requests for nodes that are counted already, wherever they are in line.
func (a *admission) admitOut() {
	for _, r := range a.line {
		switch n := a.node(r.Node); {
		case a.heldBy != nil || len(a.holders) >= MaxSlots:
			return
		case a.admitted[n.Name]:
			// Its node is out already, so its turn has come.
			if r.HoldPool && r == a.requests[n.Name][0] && a.NextHold.UID == "" {
				a.NextHold = r.RequestReference
			}
		case n.Ready() || a.waitsForQuorum(n, false):
		case a.pool.unconfigured(n) && !a.hasRoom():
		case a.open(r, n) && a.pool.unconfigured(n):
			a.inUse++
		}
	}
}

// admitRequest gives a free slot to the first request in line, and reports whether it has.
func (a *admission) admitRequest() bool {
	for ; len(a.line) > 0 && a.NextHold.UID == ""; a.line = a.line[1:] {
		r := a.line[0]
		n := a.node(r.Node)
		switch {
		case a.admitted[n.Name] || !n.Ready():
		case r.Automatic() && n.Domain != a.domain:
		case !a.hasRoom() && !r.HoldPool:
			a.crowded = true
			return false
		case !a.hasRoom():
			a.NextHold = r.RequestReference
		case a.waitsForQuorum(n, false):
		case a.open(r, n):
			a.inUse++
			a.UpdateIsNext = true
			return true
		}
	}
	return false
}

// open gives a node a slot for a request. One that is to hold the pool instead bars
// the way for others, until what is in flight is over.
func (a *admission) open(r Request, n Node) bool {
	if r.HoldPool && len(a.holders) > 0 {
		a.NextHold = cmp.Or(a.NextHold, r.RequestReference)
		return false
	}
	h := a.admitAs(n, mcfgv1.SlotMaintenanceOnly)
	requests := a.servable(h)
	if len(requests) == 0 {
		requests = []Request{r} // It is to hold the pool, and the daemon's last word is that it is busy.
	}
	a.serve(h, requests)
	return true
}

// admitAs gives a node a slot in which it may go out of service.
func (a *admission) admitAs(n Node, purpose mcfgv1.SlotPurpose) *holder {
	a.admitted[n.Name], a.working[n.Name] = true, true
	return a.take(n, purpose)
}

func (a *admission) start(n Node) {
	h := a.admitAs(n, mcfgv1.SlotUpdate)
	h.retry, h.slot.NoDrain = n.HasRolledBack(a.pool.Target), a.pool.OutsideWindow
	a.send(h, a.pool.Target)
}

// compare orders candidates. A retry starts on the nodes that rolled back, and so risks
// no other. Failed nodes are next, as the target may be their cure, and the manager's
// own node is last. In between, those that can be drained now go before the others;
// then zone by zone, oldest first.
func (p Pool) compare(a, b Node) int {
	return cmp.Or(
		falseFirst(!a.HasRolledBack(p.Target), !b.HasRolledBack(p.Target)),
		falseFirst(!a.Failed(), !b.Failed()),
		falseFirst(a.Name == p.ManagerNode, b.Name == p.ManagerNode),
		falseFirst(p.Forecasts[a.Name].Waiting, p.Forecasts[b.Name].Waiting),
		falseFirst(p.Forecasts[a.Name].Blocked, p.Forecasts[b.Name].Blocked),
		a.Deferred.Until.Compare(b.Deferred.Until),
		falseFirst(a.Zone == "", b.Zone == ""),
		cmp.Compare(a.Zone, b.Zone),
		a.Created.Compare(b.Created),
		cmp.Compare(a.Name, b.Name),
	)
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	default:
		return 1
	}
}
