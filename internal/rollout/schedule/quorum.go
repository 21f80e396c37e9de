package schedule

import (
	"slices"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/poolspec"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// ControlPlaneNode is a node that runs etcd or the control plane, in any pool or in none.
// A node of pool master is taken to be one, whatever its labels.
type ControlPlaneNode struct {
	protocol.Node
	// Pool is the pool that may take the node out of service, or empty.
	Pool string
	// Slot is the node's slot in a pool other than the one that decides, or nil.
	Slot *mcfgv1.Slot
}

// quorum is a set of nodes of which only a few may be out at once.
type quorum struct {
	nodes []ControlPlaneNode
	spare int
	// deleted is how many more members it may have, whose Nodes are gone.
	deleted int
}

func (q quorum) index(name string) int {
	return slices.IndexFunc(q.nodes, func(n ControlPlaneNode) bool { return n.Name == name })
}

func (q quorum) has(name string) bool { return q.index(name) >= 0 }

func (p Pool) quorumWhere(in func(protocol.Roles) bool) quorum {
	q := quorum{nodes: slices.DeleteFunc(slices.Clone(p.ControlPlane), func(n ControlPlaneNode) bool { return !in(n.Roles) })}
	q.spare = poolspec.QuorumSpare(len(q.nodes))
	// However many nodes MicroK8s has, only three of them vote.
	if slices.ContainsFunc(q.nodes, func(n ControlPlaneNode) bool { return n.Roles.MicroK8s }) {
		q.spare = 1
	}
	return q
}

// quorums returns the nodes of etcd first. Where etcd has nodes of its own, counting
// them together with the API servers would let two of three go.
func (p Pool) quorums() []quorum {
	all := []quorum{
		p.quorumWhere(func(r protocol.Roles) bool { return r.Etcd }),
		p.quorumWhere(func(r protocol.Roles) bool { return r.ControlPlane }),
		p.quorumWhere(func(r protocol.Roles) bool { return !r.Any() }),
	}
	all = slices.DeleteFunc(all, func(q quorum) bool { return len(q.nodes) == 0 })
	// Deleting a Node need not remove its etcd member. A single node has no quorum left to keep.
	if len(all) > 0 && len(all[0].nodes) > 1 && p.EtcdNodes > len(all[0].nodes) {
		etcd := &all[0]
		etcd.deleted = p.EtcdNodes - len(etcd.nodes)
		etcd.spare = max(min(etcd.spare, poolspec.QuorumSpare(p.EtcdNodes)-etcd.deleted), 0)
	}
	return all
}

// countEtcdNodes returns the pool's next EtcdNodes. It is odd, since an even number is
// mostly that of a replacement, which adds a node before it removes one.
func (l *scheduler) countEtcdNodes() int {
	if len(l.quorums) == 0 || !slices.ContainsFunc(l.quorums[0].nodes, func(n ControlPlaneNode) bool { return n.Pool == l.pool.Name }) {
		return 0
	}
	count := len(l.quorums[0].nodes) + l.quorums[0].deleted
	return count - 1 + count%2
}

// InControlPlane reports whether a node runs etcd or the control plane.
func (p Pool) InControlPlane(name string) bool { return quorum{nodes: p.ControlPlane}.has(name) }

// quorumRisk reports whether starting work on a node could lose a quorum, and names
// the nodes that are out.
func (l *scheduler) quorumRisk(n Node, underWay bool) (out []string, atRisk bool) {
	for _, q := range l.quorums {
		if !q.has(n.Name) {
			continue
		}
		out = nil
		for _, other := range q.nodes {
			if other.Name != n.Name && (l.isOut(other, n) || (!underWay && l.goesFirst(other, n))) {
				out = append(out, other.Name)
			}
		}
		spare := q.spare
		if n.Down() {
			spare = max(spare, 1)
		}
		if !n.Ready() && !n.OwnCordon {
			// The node needs no room in the budget, so nothing else holds it to the limit.
			spare = min(spare, l.pool.Limit)
		}
		if len(out) >= spare {
			return out, true
		}
	}
	return nil, false
}

// isOut reports whether another node counts against work on n. An unhealthy node may
// still serve etcd, so work on one waits for other work. It does not wait for nodes
// that are no worse off: it may be the cure of them all.
func (l *scheduler) isOut(other ControlPlaneNode, n Node) bool {
	switch {
	case l.working[other.Name], other.Begun():
		return true
	case other.Slot != nil && other.Slot.AwaitsQuorum:
		return n.Healthy()
	case other.Slot != nil && (other.Sequence >= other.Slot.Sequence || InMaintenance(other.Node)):
		return true
	case n.Ready():
		return !other.Ready() || other.Removing
	case n.Healthy():
		return !other.Healthy()
	default:
		return !n.Down() && other.Down()
	}
}

// goesFirst reports whether another pool may be about to start its node.
func (l *scheduler) goesFirst(other ControlPlaneNode, n Node) bool {
	switch {
	case other.Slot != nil && other.Slot.AwaitsQuorum:
		return false
	case other.Pool == l.pool.Name || other.Pool == "" || !other.MidUpdate():
		// If both pools see the other's slot, both withdraw, and try again.
		return other.Slot != nil
	case other.Ready() && !n.Ready():
		return false // It waits for this very node.
	default:
		// A node in mid-update keeps its slot while it waits, so the pools' names decide.
		return !n.MidUpdate() || other.Pool < l.pool.Name
	}
}

// waitsForQuorum reports whether a node has to wait, and records why.
func (l *scheduler) waitsForQuorum(n Node, underWay bool) bool {
	out, atRisk := l.quorumRisk(n, underWay)
	if atRisk && !slices.Contains(l.Waiting[mcfgv1.NoticeQuorumAtRisk], n.Name) {
		l.wait(mcfgv1.NoticeQuorumAtRisk, n)
		l.ControlPlaneOut = slices.Compact(slices.Sorted(slices.Values(append(l.ControlPlaneOut, out...))))
	}
	return atRisk
}

// suspendForQuorum keeps a drain from ending while the quorum is at risk. Until then the
// node is only cordoned, and still serves.
func (l *scheduler) suspendForQuorum(h *holder) {
	draining := (h.Drain.IsDrain() && !h.Drained()) || (h.Maintenance != "" && !h.DrainedForMaintenance())
	h.slot.AwaitsQuorum = h.OwnCordon && !h.Down() && draining && !h.Begun() && l.waitsForQuorum(h.Node, true)
	if h.slot.AwaitsQuorum {
		l.working[h.Name] = false
	}
}

// postponeSharedQuorums takes back the first order of a node whose quorum has nodes in
// another pool. No single write orders the two pools' slots. So each stores its slot,
// and gives the order in a later pass, which has read the other's slots since.
func (l *scheduler) postponeSharedQuorums() {
	for _, q := range l.quorums {
		if !slices.ContainsFunc(q.nodes, func(n ControlPlaneNode) bool { return n.Pool != l.pool.Name && n.Pool != "" }) {
			continue
		}
		for _, h := range l.holders {
			if h.isNew && h.slot.Purpose != mcfgv1.SlotAdoption && q.has(h.Name) {
				l.Orders = slices.DeleteFunc(l.Orders, func(o Order) bool { return o.Node == h.Name })
			}
		}
	}
}
