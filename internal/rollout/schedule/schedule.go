// Package schedule decides which nodes of a pool may be out, and when they are back.
//
// A pool's status is the ledger. Every Order that Decide gives belongs to a
// slot of the ledger that it returns, and must not reach the node before that
// ledger is stored, under the resourceVersion of the pool that was read. The
// API server thereby orders admissions against pauses and rival leaders.
//
// Slots are numbered per node, and an order writes its slot's number on the
// Node. A view of the Node that shows the number is thus newer than the order,
// which is what makes it safe to free a slot on the word of a cache.
//
// The ledger also holds the pool's Canary: which targets canaries have proved, and
// which were rolled back. A decision that changes it needs a fresh view.
//
// NodeMaintenances share the ledger. Which of them has a node, and which a reboot
// serves, is written on the Node, so that it outlasts the pool and costs no room in
// its status. Decision.NeedsFreshView says which decisions a cache cannot back.
package schedule

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
)

// MaxSlots bounds the size of a pool's status, whatever its maxUnavailable.
const MaxSlots = 500

// Decision is the next ledger, and what to tell nodes once it is stored.
type Decision struct {
	State
	// Orders has at most one for each node.
	Orders []Order

	// Waiting has the nodes that the pool's policy holds back, by the reason.
	Waiting map[mcfgv1.NoticeReason][]string
	// Domain is the one that nodes wait for, if they wait for topology.
	Domain string
	// Barrier is the request that waits to hold the pool, and lets nothing start.
	NextHold mcfgv1.RequestReference
	// ControlPlaneOut has the nodes that others wait for, to keep a quorum.
	ControlPlaneOut []string
	// TriesFirst is the pool whose canary this one waits for.
	TriesFirst string
}

// Decide frees the slots of nodes that are back, judges the target by what
// they report, steers the nodes that hold a slot, and admits as many more as the
// limit, the canaries and the policy allow.
func Decide(pool Pool, now metav1.Time) Decision {
	l := newScheduler(pool, now)
	l.reviewProof()
	l.enlistHolders()
	l.steerHolders()
	l.admit()
	l.yieldHandover()
	l.recordJoins()
	l.postponeSharedQuorums()
	l.recordChange()

	for _, h := range l.holders {
		l.Slots = append(l.Slots, h.slot)
	}
	l.Canary, l.EtcdNodes = l.pool.Canary, l.countEtcdNodes()
	return l.Decision
}

// NeedsFreshView reports whether a stale cache could have made the decision wrong,
// given the ledger that it started from. Only freeing slots is always safe.
func (d Decision) NeedsFreshView(slots []mcfgv1.Slot, proof mcfgv1.CanaryStatus) bool {
	if len(d.Orders) > 0 || !equality.Semantic.DeepEqual(proof, d.Canary) {
		return true
	}
	before := make(map[string]mcfgv1.Slot, len(slots))
	for _, slot := range slots {
		before[slot.Node] = slot
	}
	return slices.ContainsFunc(d.Slots, func(slot mcfgv1.Slot) bool { return !equality.Semantic.DeepEqual(before[slot.Node], slot) })
}

// Behind reports whether a member has to be admitted to reach the target.
func (p Pool) Behind(n Node) bool {
	if n.Membership != Member || !n.Announced() || p.Target == "" || n.Removing || n.Next != "" {
		return false
	}
	if n.Desired != p.Target {
		return true
	}
	if n.HasRolledBack(p.Target) {
		return p.forgiven(n)
	}
	return n.Declined() && (n.Phase == machinistv1.PhaseAwaitingSlot || (n.Phase == machinistv1.PhaseAwaitingConfigs && p.AllowRemoval))
}

// adoptable reports whether moving the node to the target cannot disturb it.
func (p Pool) adoptable(n Node) bool { return p.TargetEmpty && n.HasNoConfig() }

// ledger is a decision in the making.
type scheduler struct {
	Decision
	// pool has the next Canary.
	pool    Pool
	now     metav1.Time
	nodes   map[string]*Node
	holders []*holder
	idle    []Node
	// queue has the requests that are still to be served, in order, and requests has
	// them by node.
	queue    []Request
	requests map[string][]Request
	// heldBy is the slot whose request holds the pool, or nil.
	heldBy *holder
	// proved is the pool's NewestProved, once a node has needed it.
	proved *string
	// inUse is the budget that is spoken for so far.
	inUse int
	// vacancies is how many more canaries are wanted.
	vacancies int
	// choosy says that they are to be healthy nodes. An unhealthy one may never
	// answer, so it is chosen only where it would hold the others up anyway.
	choosy bool
	// turn says whether the pool may choose a canary, and wantsCanary that only the turn kept it from that.
	turn        turn
	wantsCanary bool
	// finished says that the target's rollout is over.
	finished bool
	// lostOnTrial has the slots of nodes that were deleted while unhealthy in their trial.
	lostOnTrial []mcfgv1.Slot

	// crowded says that work waits for room, which a Handover slot should give up.
	crowded bool

	quorums []quorum
	// working has the holders that are out, or may go out, after this decision.
	working map[string]bool
}

func newScheduler(pool Pool, now metav1.Time) *scheduler {
	l := &scheduler{pool: pool, now: now, nodes: make(map[string]*Node, len(pool.Nodes)), idle: make([]Node, 0, len(pool.Nodes))}
	l.pool.Canary, l.quorums, l.working = *pool.Canary.DeepCopy(), pool.quorums(), map[string]bool{}
	for i := range pool.Nodes {
		l.nodes[pool.Nodes[i].Name] = &pool.Nodes[i]
	}
	l.enqueue()
	held := make(map[string]bool, len(pool.Slots))
	for _, slot := range pool.Slots {
		n, exists := l.find(slot.Node)
		switch h := (&holder{Node: n, slot: *slot.DeepCopy()}); {
		case !exists || n.UID != slot.NodeUID:
			if slot.UnhealthyTrial != nil {
				l.lostOnTrial = append(l.lostOnTrial, slot)
			}
		case !h.finished():
			h.reclassify()
			l.holders = append(l.holders, h)
			held[n.Name] = true
		}
	}
	for _, n := range pool.Nodes {
		if held[n.Name] || n.Membership != Member {
			continue
		}
		// A node can be at work with no slot here because it changed pools,
		// the pool was recreated, or someone set its desiredConfig by hand.
		if (n.MidUpdate() || InMaintenance(n.Node)) && len(l.holders) < MaxSlots {
			l.take(n, purposeFound(n))
			continue
		}
		l.idle = append(l.idle, n)
		if !n.Ready() && !pool.unconfigured(n) {
			l.inUse++
		}
	}
	for _, h := range l.holders {
		l.reviewStay(h)
		h.watchTrial()
	}
	return l
}

func (l *scheduler) find(name string) (Node, bool) {
	if n := l.nodes[name]; n != nil {
		return *n, true
	}
	return Node{}, false
}

// node returns the zero Node for one that the pool does not have.
func (l *scheduler) node(name string) Node {
	n, _ := l.find(name)
	return n
}

func purposeFound(n Node) mcfgv1.SlotPurpose {
	if InMaintenance(n.Node) && !n.changing() {
		return mcfgv1.SlotMaintenanceOnly
	}
	return mcfgv1.SlotUpdate
}

// changing reports whether the node is on its way to another config.
func (n Node) changing() bool { return n.MidUpdate() && n.Desired != "" && n.Desired != n.Current }

func (l *scheduler) take(n Node, purpose mcfgv1.SlotPurpose) *holder {
	h := &holder{Node: n, isNew: true, slot: mcfgv1.Slot{
		Node: n.Name, NodeUID: n.UID, Purpose: purpose, Sequence: n.LastSlot() + 1, Since: l.now,
	}}
	l.holders = append(l.holders, h)
	return h
}

func (l *scheduler) wait(reason mcfgv1.NoticeReason, n Node) {
	if l.Waiting == nil {
		l.Waiting = map[mcfgv1.NoticeReason][]string{}
	}
	l.Waiting[reason] = append(l.Waiting[reason], n.Name)
}
