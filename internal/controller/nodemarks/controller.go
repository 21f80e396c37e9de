// Package nodemarks keeps the signs on a Node that other programs read: the taint of
// a node that waits to be drained, and a slot holder's protection from autoscalers.
//
// An admission is written under the Node's resourceVersion, so any write from here
// could make it fail. A node is therefore left alone until its pool has chosen who
// goes first, and for as long as an order is on its way to it.
package nodemarks

import (
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/config/poolspec"
	"github.com/machinist-dev/machinist/internal/kube"
	"github.com/machinist-dev/machinist/internal/kube/nodecache"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/internal/rollout/schedule"
)

type reconciler struct {
	client    client.Client
	forecasts change.ForecastMemo
}

// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=machineconfigpools;machineconfigs,verbs=get;list;watch
// +kubebuilder:rbac:groups=operator.openshift.io,resources=machineconfigurations,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;watch;patch

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	node := &corev1.Node{}
	if err := r.client.Get(ctx, req.NamespacedName, node, client.UnsafeDisableDeepCopy); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	pools, err := nodecache.Pools(ctx, r.client)
	if err != nil {
		return ctrl.Result{}, err
	}
	n, next := protocol.Of(node), node.DeepCopy()
	slot := slotOf(pools, n)
	if slot != nil && n.LastSlot() < slot.Sequence && !n.MidUpdate() && !n.Excluded {
		return ctrl.Result{}, nil // The order will bring us back.
	}
	pool := poolOf(pools, node)
	setProtection(next, pool, slot)
	if err := r.setTaint(ctx, next, pool, slot); err != nil {
		return ctrl.Result{}, err
	}
	if maps.Equal(node.Annotations, next.Annotations) && len(node.Spec.Taints) == len(next.Spec.Taints) {
		return ctrl.Result{}, nil
	}
	// The patch replaces the whole list of taints, so it must be of the present one.
	if err := kube.Patch(ctx, r.client, node, next); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(fmt.Errorf("marking the node: %w", err))
	}
	return ctrl.Result{}, nil
}

// setProtection mends what the usual writes have missed: protection comes with the
// admission, and goes with the uncordon if there is one.
func setProtection(node *corev1.Node, pool *mcfgv1.MachineConfigPool, slot *mcfgv1.Slot) {
	switch n := protocol.Of(node); {
	case n.Excluded:
		protocol.Unprotect(node)
	case slot == nil && pool != nil && (n.MidUpdate() || schedule.InMaintenance(n)):
		// It has a slot, which the cache does not show yet.
	case slot == nil:
		protocol.Unprotect(node)
	case n.OnlyDoneLeft() || (n.Done() && n.Healthy() && !n.MidUpdate() && slot.Maintenance == nil):
		// The slot is about to be freed.
	case slot.Purpose != mcfgv1.SlotAdoption && n.Sequence >= slot.Sequence:
		protocol.Protect(node)
	}
}

// setTaint gives a slot holder no taint, as it waits no longer. It keeps the one
// that it has until it is done, which spares its daemon a conflicting write.
func (r *reconciler) setTaint(ctx context.Context, node *corev1.Node, pool *mcfgv1.MachineConfigPool, slot *mcfgv1.Slot) error {
	n := protocol.Of(node)
	if pool == nil || n.Excluded || !n.Announced() {
		protocol.Untaint(node)
		return nil
	}
	course := courseOf(pool)
	if !course.chosen {
		return nil
	}
	var drains bool
	if course.target != "" && course.target != n.Current {
		var err error
		if drains, err = r.drains(ctx, n.Current, course.target); err != nil {
			return err
		}
	}
	if !drains {
		protocol.Untaint(node)
	} else if slot == nil && !n.MidUpdate() {
		protocol.Taint(node)
	}
	return nil
}

// course is all of a pool that bears on every member's taint.
type course struct {
	generation int64
	// chosen says that the pool has had its chance to admit nodes under this spec.
	chosen bool
	// target is empty while the pool starts no update.
	target string
}

func courseOf(pool *mcfgv1.MachineConfigPool) course {
	c := course{generation: pool.Generation, chosen: pool.Status.ObservedGeneration == pool.Generation}
	// A pool that has claimed a change admits its canary in the next pass.
	c.chosen = c.chosen && pool.Status.Canary.Change.Stage != mcfgv1.ChangeClaimed
	target := pool.Spec.Configuration.Name
	if !pool.Spec.Paused && pool.DeletionTimestamp == nil && pool.Status.Canary.HaltOf(target) == nil {
		c.target = target
	}
	return c
}

func poolOf(pools []mcfgv1.MachineConfigPool, node *corev1.Node) *mcfgv1.MachineConfigPool {
	name := poolspec.NewResolver(pools).Assign(node).Pool
	for i := range pools {
		if pools[i].Name == name {
			return &pools[i]
		}
	}
	return nil
}

// slotOf returns the node's latest slot. One that changes pools can have two.
func slotOf(pools []mcfgv1.MachineConfigPool, n protocol.Node) (latest *mcfgv1.Slot) {
	for i := range pools {
		for j := range pools[i].Status.Slots {
			slot := &pools[i].Status.Slots[j]
			if slot.Node == n.Name && slot.NodeUID == n.UID && (latest == nil || slot.Sequence > latest.Sequence) {
				latest = slot
			}
		}
	}
	return latest
}
