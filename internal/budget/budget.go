// Package budget decides which nodes of a pool may be out, and when they are back.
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
// The ledger also holds the pool's Proof: which targets canaries have proved, and
// which were rolled back. A decision that changes it needs a fresh view.
package budget

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/nodestate"
)

// MaxSlots bounds the size of a pool's status, whatever its maxUnavailable.
const MaxSlots = 500

// Standing is a node's relation to the pool.
type Standing int

const (
	// Member is a node that the pool manages.
	Member Standing = iota
	// Moved is a slot holder or canary that is excluded, or is another pool's to steer now.
	Moved
	// Stray is a slot holder or canary that no pool manages any more.
	Stray
)

// Node is a member of the pool, or a former one that the ledger still names.
type Node struct {
	nodestate.Node
	Standing Standing
}

// Pool is what a decision is made from.
type Pool struct {
	// Target is the rendered config to reach, or empty if there is none to be had.
	Target string
	// TargetEmpty says that the target asks nothing of a host.
	TargetEmpty bool
	// Paused says that no node may start.
	Paused bool
	// AllowRemoval says that nodes need no longer wait for missing configs.
	AllowRemoval bool
	// Limit is how many nodes may be out at once.
	Limit int
	// Quorum says that the nodes run etcd, which an unhealthy one may still serve.
	Quorum bool
	// Last is a node to admit after all others: the manager's own.
	Last string
	// Canaries is how many nodes have to confirm a new target before the others
	// start, and Soak how long they then have to stay well.
	Canaries int
	Soak     time.Duration
	// Retry is the ID of a halt to lift.
	Retry string
	// Settled is the last target at which the whole pool was ready, if known.
	Settled string

	Slots []mcfgv1.Slot
	Proof mcfgv1.Proof
	Nodes []Node
}

// Order is a write to a Node.
type Order struct {
	Node      string
	Admission int64
	// Config becomes the node's desiredConfig, unless Withdraw is set.
	Config string
	// Retry is the ID of the node's rollback of Config, if it is to try again.
	Retry string
	// Withdraw only spends the slot's number, so that nobody can use it later.
	Withdraw bool
}

// Decision is the next ledger, and what to tell nodes once it is stored.
type Decision struct {
	Slots  []mcfgv1.Slot
	Proof  mcfgv1.Proof
	Orders []Order
}

// Decide frees the slots of nodes that are back, judges the target by what
// they report, steers the nodes that hold a slot, and admits as many more as the
// limit and the canaries allow.
func Decide(pool Pool, now metav1.Time) Decision {
	l := newLedger(pool, now)
	l.reviewProof()
	l.enlistHolders()
	l.steerHolders()
	l.admit()

	var slots []mcfgv1.Slot
	for _, h := range l.holders {
		slots = append(slots, h.slot)
	}
	return Decision{Slots: slots, Proof: l.pool.Proof, Orders: l.orders}
}

// Behind reports whether a member has to be admitted to reach the target.
func (p Pool) Behind(n Node) bool {
	if n.Standing != Member || !n.Announced() || p.Target == "" {
		return false
	}
	if n.Desired != p.Target {
		return true
	}
	if n.Shuns(p.Target) {
		return p.forgiven(n)
	}
	return n.Declined() && (n.Phase == machinistv1.PhaseAwaitingSlot || (n.Phase == machinistv1.PhaseAwaitingConfigs && p.AllowRemoval))
}

// adoptable reports whether moving the node to the target cannot disturb it. A
// daemon whose host has any config of ours announces that as its currentConfig.
func (p Pool) adoptable(n Node) bool {
	return p.TargetEmpty && n.Current == "" && !n.Failed() && !n.Drain.IsDrain()
}

// ledger is a decision in the making.
type ledger struct {
	// pool has the next Proof.
	pool    Pool
	now     metav1.Time
	nodes   map[string]Node
	holders []*holder
	idle    []Node
	orders  []Order
	// inUse is the budget that is spoken for so far.
	inUse int
	// vacancies is how many more canaries are wanted.
	vacancies int
	// choosy says that they are to be healthy nodes. An unhealthy one may never
	// answer, so it is chosen only where it would hold the others up anyway.
	choosy bool
}

func newLedger(pool Pool, now metav1.Time) *ledger {
	l := &ledger{pool: pool, now: now, nodes: make(map[string]Node, len(pool.Nodes))}
	l.pool.Proof = *pool.Proof.DeepCopy()
	for _, n := range pool.Nodes {
		l.nodes[n.Name] = n
	}
	held := make(map[string]bool, len(pool.Slots))
	for _, slot := range pool.Slots {
		n, exists := l.nodes[slot.Node]
		if h := (&holder{Node: n, slot: slot}); exists && n.UID == slot.NodeUID && !h.finished() {
			l.holders = append(l.holders, h)
			held[n.Name] = true
		}
	}
	for _, n := range pool.Nodes {
		if held[n.Name] || n.Standing != Member {
			continue
		}
		// A node can be at work with no slot here because it changed pools,
		// the pool was recreated, or someone set its desiredConfig by hand.
		if n.MidUpdate() && len(l.holders) < MaxSlots {
			l.take(n, mcfgv1.SlotUpdate)
			continue
		}
		l.idle = append(l.idle, n)
		if !n.Ready() {
			l.inUse++
		}
	}
	return l
}

func (l *ledger) take(n Node, purpose mcfgv1.SlotPurpose) *holder {
	h := &holder{Node: n, slot: mcfgv1.Slot{
		Node: n.Name, NodeUID: n.UID, Purpose: purpose, Admission: n.LastSlot() + 1, Since: l.now,
	}}
	l.holders = append(l.holders, h)
	return h
}

func (l *ledger) admit() {
	if l.pool.Paused {
		return
	}
	candidates := slices.DeleteFunc(l.idle, func(n Node) bool {
		return !l.pool.Behind(n) || (!n.Healthy() && !l.pool.rescues(n))
	})
	slices.SortFunc(candidates, l.pool.compare)
	for _, n := range candidates {
		switch {
		case len(l.holders) >= MaxSlots:
			return
		case l.pool.adoptable(n):
			l.send(l.take(n, mcfgv1.SlotAdoption), l.pool.Target)
		case !n.Healthy() && (!l.pool.Quorum || len(l.holders) < l.pool.Limit) && l.letIn(n):
			l.start(n) // It is counted already.
		case n.Ready() && l.inUse < l.pool.Limit && l.letIn(n):
			l.inUse++
			l.start(n)
		}
	}
}

func (l *ledger) start(n Node) {
	h := l.take(n, mcfgv1.SlotUpdate)
	h.retry = n.Shuns(l.pool.Target)
	l.send(h, l.pool.Target)
}

// compare orders candidates: failed nodes first, as the target may be their
// cure; then zone by zone, oldest first; and the manager's own node last.
func (p Pool) compare(a, b Node) int {
	return cmp.Or(
		falseFirst(!a.Failed(), !b.Failed()),
		falseFirst(a.Name == p.Last, b.Name == p.Last),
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
