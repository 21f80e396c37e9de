package maintenance

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/poolspec"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/internal/rollout/schedule"
	"github.com/machinist-dev/machinist/internal/rollout/status"
)

// view is the cluster at one moment. Nothing in it may be changed.
type view struct {
	pools    []mcfgv1.MachineConfigPool
	resolver poolspec.Resolver
	nodes    map[string]*corev1.Node
	// requests are in the order in which they are served.
	requests []machinistv1.NodeMaintenance
	// latest are the requests as they were once the nodes had been read.
	latest []schedule.Request
}

// gather reads the requests twice: first, so that no status is replaced by one from an
// older Node; and last, so that none that a Node names can look deleted.
func gather(ctx context.Context, from client.Reader) (*view, error) {
	var (
		pools            mcfgv1.MachineConfigPoolList
		nodes            corev1.NodeList
		requests, latest machinistv1.NodeMaintenanceList
	)
	for _, list := range []client.ObjectList{&requests, &pools, &nodes, &latest} {
		if err := from.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("reading the %T: %w", list, err)
		}
	}
	v := &view{pools: pools.Items, resolver: poolspec.NewResolver(pools.Items), nodes: map[string]*corev1.Node{}, requests: requests.Items}
	for i := range nodes.Items {
		v.nodes[nodes.Items[i].Name] = &nodes.Items[i]
	}
	for i := range latest.Items {
		v.latest = append(v.latest, schedule.RequestOf(&latest.Items[i]))
	}
	slices.SortFunc(v.requests, func(a, b machinistv1.NodeMaintenance) int {
		return schedule.RequestOf(&a).Compare(schedule.RequestOf(&b))
	})
	return v, nil
}

// poolOf returns the pool that manages a node. For a node in no pool, it returns one that still has a slot for it, or nil.
func (v *view) poolOf(node *corev1.Node) (pool *mcfgv1.MachineConfigPool, noPool bool) {
	name := v.resolver.Assign(node).Pool
	for i := range v.pools {
		if pool := &v.pools[i]; pool.Name == name || (name == "" && pool.Status.SlotOf(node.Name, node.UID) != nil) {
			return pool, name == ""
		}
	}
	return nil, true
}

// nodesToFree returns the nodes whose maintenance is over, and that have no pool to end it.
// A request that has a node keeps it until the request is deleted.
func (v *view) nodesToFree() (nodes []*corev1.Node) {
	for _, node := range v.nodes {
		// Few nodes have a session, and decoding all of a Node is slow.
		if order := protocol.OrderOf(node); order.Maintenance == "" && order.HeldBy == "" && order.Reboot == "" {
			continue
		}
		n := protocol.Of(node)
		held := func(r schedule.Request) bool { return r.Node == n.Name && !r.Finished && r.Holds(n) }
		if !schedule.InMaintenance(n) || n.Excluded || (n.RebootDue() && n.Begun()) || slices.ContainsFunc(v.latest, held) {
			continue
		}
		if pool, _ := v.poolOf(node); pool == nil {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// report is a request with its next progress.
type report struct {
	status.RequestProgress
	request *machinistv1.NodeMaintenance
	ticket  int64
	pool    string
}

func (v *view) reports() (reports []report) {
	waiting := map[string]int{}
	for i := range v.requests {
		request := &v.requests[i]
		if request.Status.Phase == machinistv1.MaintenanceCompleted {
			continue
		}
		facts := status.RequestFacts{Request: schedule.RequestOf(request)}
		if facts.Finished {
			// Someone's finalizer keeps the request, but does not keep the node.
			released := status.RequestProgress{Phase: machinistv1.MaintenancePending, Reason: "Released", Message: "The request is deleted, and holds nothing."}
			reports = append(reports, report{released, request, request.Status.Ticket, request.Status.Pool})
			continue
		}
		var pool string
		if node := v.nodes[facts.Node]; node != nil {
			facts.State = new(protocol.Of(node))
			if facts.Pool, facts.NoPool = v.poolOf(node); facts.Pool != nil {
				pool, facts.Ahead = facts.Pool.Name, waiting[facts.Pool.Name]
			}
		}
		progress := facts.Progress()
		if progress.Phase == machinistv1.MaintenancePending {
			waiting[pool]++
		}
		reports = append(reports, report{progress, request, facts.Ticket, pool})
	}
	return reports
}

// updated returns a copy of the request with its next status.
func (r report) updated() *machinistv1.NodeMaintenance {
	next := r.request.DeepCopy()
	set := func(kind string, isTrue bool) {
		condition := metav1.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: r.Reason, Message: r.Message, ObservedGeneration: next.Generation}
		if isTrue {
			condition.Status = metav1.ConditionTrue
		}
		meta.SetStatusCondition(&next.Status.Conditions, condition)
	}
	next.Status.Phase, next.Status.Ticket, next.Status.Pool = r.Phase, r.ticket, r.pool
	admitted := r.Phase != machinistv1.MaintenancePending
	set(machinistv1.MaintenanceConditionAdmitted, admitted)
	set(machinistv1.MaintenanceConditionReady, admitted && r.Phase != machinistv1.MaintenanceDraining)
	if next.Spec.Action == machinistv1.MaintenanceReboot {
		set(machinistv1.MaintenanceConditionCompleted, r.Phase == machinistv1.MaintenanceCompleted)
	}
	return next
}
