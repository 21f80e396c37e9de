package rollout

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/poolspec"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/internal/rollout/schedule"
)

// peersOf returns what a decision needs to know of the other pools.
func peersOf(others []mcfgv1.MachineConfigPool, places []poolspec.Assignment) []schedule.Peer {
	populated := sets.New[string]()
	for _, at := range places {
		populated.Insert(at.Pool)
	}
	peers := make([]schedule.Peer, len(others))
	for i := range others {
		pool := &others[i]
		peers[i] = schedule.Peer{
			Name: pool.Name, Created: pool.CreationTimestamp.Time, Target: pool.Spec.Configuration.Name,
			HasNodes: populated.Has(pool.Name), Canary: pool.Status.Canary,
		}
	}
	slices.SortFunc(peers, func(a, b schedule.Peer) int { return cmp.Compare(a.Name, b.Name) })
	return peers
}

// controlPlaneOf returns the cluster's nodes that run etcd or the control plane. Places has one for each node.
func controlPlaneOf(others []mcfgv1.MachineConfigPool, nodes []corev1.Node, places []poolspec.Assignment) []schedule.ControlPlaneNode {
	var found []schedule.ControlPlaneNode
	for i := range nodes {
		if !protocol.RolesOf(nodes[i].Labels).Any() && places[i].Pool != mcfgv1.MasterPool {
			continue
		}
		n := schedule.ControlPlaneNode{Node: protocol.Of(&nodes[i])}
		if !n.Excluded {
			n.Pool = places[i].Pool
		}
		for j := range others {
			for _, slot := range others[j].Status.Slots {
				// The other two take no node out of service by themselves.
				if slot.NodeUID == n.UID && slot.Purpose != mcfgv1.SlotAdoption && slot.Purpose != mcfgv1.SlotHandover {
					n.Slot = &slot
				}
			}
		}
		found = append(found, n)
	}
	slices.SortFunc(found, func(a, b schedule.ControlPlaneNode) int { return cmp.Compare(a.Name, b.Name) })
	return found
}

// etcdNodes lowers a recorded count to what the pool's annotation says, if that is a number.
func etcdNodes(pool *mcfgv1.MachineConfigPool, recorded int32) int {
	if stated, err := strconv.Atoi(pool.Annotations[machinistv1.EtcdNodesAnnotation]); err == nil {
		return min(int(recorded), stated)
	}
	return int(recorded)
}
