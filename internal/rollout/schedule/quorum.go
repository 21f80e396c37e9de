package schedule

import (
	"slices"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/poolspec"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// ControlPlaneNode is a node that runs etcd or the control plane, in any pool or in none.
// A node of pool master counts as one, whatever its labels.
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

// findQuorums returns the nodes of etcd first. Where etcd has nodes of its own, counting
// them together with the API servers would let two of three go.
func (p Pool) findQuorums() []quorum {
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

// countEtcdNodes returns the pool's next EtcdNodes. It is odd, because an even number
// usually comes from a replacement, which adds a node before it removes one.
func (s *scheduler) countEtcdNodes() int {
	if len(s.quorums) == 0 || !slices.ContainsFunc(s.quorums[0].nodes, func(n ControlPlaneNode) bool { return n.Pool == s.Name }) {
		return 0
	}
	count := len(s.quorums[0].nodes) + s.quorums[0].deleted
	return count - 1 + count%2
}

// InControlPlane reports whether a node runs etcd or the control plane.
func (p Pool) InControlPlane(name string) bool { return quorum{nodes: p.ControlPlane}.has(name) }

// quorumRisk reports whether starting work on a node could lose a quorum, and names
// the nodes that are out.
func (s *scheduler) quorumRisk(n Node, underWay bool) (out []string, atRisk bool) {
	for _, q := range s.quorums {
		if !q.has(n.Name) {
			continue
		}
		out = nil
		for _, other := range q.nodes {
			if other.Name != n.Name && (s.isOut(other, n) || (!underWay && s.goesFirst(other, n))) {
				out = append(out, other.Name)
			}
		}
		spare := q.spare
		if n.Down() {
			spare = max(spare, 1)
		}
		if !n.Ready() && !n.OwnCordon {
			// The node needs no room in the budget, so this is the only check of the limit.
			spare = min(spare, s.Limit)
		}
		if len(out) >= spare {
			return out, true
		}
	}
	return nil, false
}

// isOut reports whether another node counts against work on n. An unhealthy node may
// still serve etcd, so work on it waits for other work. It does not wait for nodes
// that are no worse off, because it may be what fixes them all.
func (s *scheduler) isOut(other ControlPlaneNode, n Node) bool {
	switch {
	case s.working[other.Name], other.Begun():
		return true
	case other.Slot != nil && other.Slot.AwaitsQuorum:
		return n.Healthy()
	case n.OwnCordon && other.Slot != nil && other.Ready() && other.Maintenance != "" && !MayDrain([]mcfgv1.Slot{*other.Slot}, other.Node):
		// Its maintenance waits for n to be back. If n waited too, neither would ever go on.
		return other.Removing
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
func (s *scheduler) goesFirst(other ControlPlaneNode, n Node) bool {
	switch {
	case other.Slot != nil && other.Slot.AwaitsQuorum:
		return false
	case other.Pool == s.Name || other.Pool == "" || !other.MidUpdate():
		// If both pools see the other's slot, both withdraw, and try again.
		return other.Slot != nil
	case other.Ready() && !n.Ready():
		return false // It waits for this very node.
	default:
		// A node in mid-update keeps its slot while it waits, so the pools' names decide.
		return !n.MidUpdate() || other.Pool < s.Name
	}
}

// tryQuorum succeeds if the quorums can spare a node. Otherwise it records why the node waits.
func (s *scheduler) tryQuorum(n Node, underWay bool) bool {
	out, atRisk := s.quorumRisk(n, underWay)
	if atRisk && !slices.Contains(s.out.Waiting[mcfgv1.NoticeQuorumAtRisk], n.Name) {
		s.wait(mcfgv1.NoticeQuorumAtRisk, n)
		s.out.ControlPlaneOut = slices.Compact(slices.Sorted(slices.Values(append(s.out.ControlPlaneOut, out...))))
	}
	return !atRisk
}

// suspendForQuorum keeps a drain from finishing while the quorum is at risk. Until it
// finishes, the node is only cordoned, and still serves.
func (s *scheduler) suspendForQuorum(h *holder) {
	draining := (h.Drain.IsDrain() && !h.Drained()) || (h.Maintenance != "" && !h.DrainedForMaintenance())
	h.slot.AwaitsQuorum = h.OwnCordon && !h.Down() && draining && !h.Begun() && !s.tryQuorum(h.Node, true)
	if h.slot.AwaitsQuorum {
		s.working[h.Name] = false
	}
}

// postponeSharedQuorums takes back the first order of a node whose quorum has nodes in
// another pool. No single write puts the two pools' slots in order. So each stores its slot,
// and gives the order in a later decision, after it has read the other's slots again.
func (s *scheduler) postponeSharedQuorums() {
	for _, q := range s.quorums {
		if !slices.ContainsFunc(q.nodes, func(n ControlPlaneNode) bool { return n.Pool != s.Name && n.Pool != "" }) {
			continue
		}
		for _, h := range s.holders {
			if h.isNew && h.slot.Purpose != mcfgv1.SlotAdoption && q.has(h.Name) {
				s.out.Orders = slices.DeleteFunc(s.out.Orders, func(o Order) bool { return o.Node == h.Name })
			}
		}
	}
}
