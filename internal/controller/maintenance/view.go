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

// view is the cluster at one moment. Nothing in it is to be changed.
type view struct {
	pools    []mcfgv1.MachineConfigPool
	resolver poolspec.Resolver
	nodes    map[string]*corev1.Node
	// requests are in their order of service.
	requests []machinistv1.NodeMaintenance
	// latest are the requests as they were once the nodes had been read.
	latest []schedule.Request
}

// gather reads the requests twice: first, so that no status is replaced by one from an
// older Node; and last, so that none that a Node names can pass for deleted.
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

// poolOf returns the pool that steers a node. A stray one has none, or one that
// still has a slot for it.
func (v *view) poolOf(node *corev1.Node) (pool *mcfgv1.MachineConfigPool, stray bool) {
	name := v.resolver.Assign(node).Pool
	i := slices.IndexFunc(v.pools, func(p mcfgv1.MachineConfigPool) bool {
		return p.Name == name || (name == "" && slices.ContainsFunc(p.Status.Slots, func(s mcfgv1.Slot) bool { return s.NodeUID == node.UID }))
	})
	if i < 0 {
		return nil, true
	}
	return &v.pools[i], name == ""
}

// orders returns the writes that free the nodes which no ledger will.
func (v *view) orders() []schedule.Order {
	var orders []schedule.Order
	for _, node := range v.nodes {
		if schedule.Abandoned(protocol.Of(node), v.latest) {
			if pool, _ := v.poolOf(node); pool == nil {
				orders = append(orders, schedule.Order{Node: node.Name, Withdraw: true, Session: &schedule.Session{}})
			}
		}
	}
	return orders
}

// report is a request with its next status.
type report struct {
	status.RequestProgress
	request *machinistv1.NodeMaintenance
	status  machinistv1.NodeMaintenanceStatus
}

func (v *view) reports() []report {
	var reports []report
	waiting := map[string]int{}
	for i := range v.requests {
		request := &v.requests[i]
		s := status.RequestFacts{Request: schedule.RequestOf(request)}
		next := *request.Status.DeepCopy()
		if next.Phase == machinistv1.MaintenanceCompleted {
			continue
		} else if s.Finished {
			// Somebody's finalizer keeps the request, and does not keep the node.
			released := status.RequestProgress{Phase: machinistv1.MaintenancePending, Reason: "Released", Message: "The request is deleted, and holds nothing."}
			setProgress(&next, released, request)
			reports = append(reports, report{RequestProgress: released, request: request, status: next})
			continue
		}
		next.Ticket, next.Pool = s.Ticket, ""
		if node := v.nodes[s.Node]; node != nil {
			s.State = new(protocol.Of(node))
			if s.Pool, s.NoPool = v.poolOf(node); s.Pool != nil {
				next.Pool, s.Ahead = s.Pool.Name, waiting[s.Pool.Name]
			}
		}
		progress := s.Progress()
		if progress.Phase == machinistv1.MaintenancePending {
			waiting[next.Pool]++
		}
		setProgress(&next, progress, request)
		reports = append(reports, report{RequestProgress: progress, request: request, status: next})
	}
	return reports
}

func setProgress(next *machinistv1.NodeMaintenanceStatus, p status.RequestProgress, request *machinistv1.NodeMaintenance) {
	set := func(kind string, holds bool) {
		condition := metav1.Condition{
			Type: kind, Status: metav1.ConditionFalse, Reason: p.Reason, Message: p.Message, ObservedGeneration: request.Generation,
		}
		if holds {
			condition.Status = metav1.ConditionTrue
		}
		meta.SetStatusCondition(&next.Conditions, condition)
	}
	next.Phase = p.Phase
	admitted := p.Phase != machinistv1.MaintenancePending
	set(machinistv1.MaintenanceConditionAdmitted, admitted)
	set(machinistv1.MaintenanceConditionReady, admitted && p.Phase != machinistv1.MaintenanceDraining)
	if request.Spec.Action == machinistv1.MaintenanceReboot {
		set(machinistv1.MaintenanceConditionCompleted, p.Phase == machinistv1.MaintenanceCompleted)
	}
}
