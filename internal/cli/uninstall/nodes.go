package uninstall

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/cli/command"
	"github.com/machinist-dev/machinist/internal/kube"
	"github.com/machinist-dev/machinist/internal/kube/requeue"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/internal/rollout/schedule"
)

const (
	// hold is a heldBy that names no NodeMaintenance, so a manager that comes back removes it.
	hold = "machinist-uninstall/none"

	concurrentPatches = 16
)

// stopNodes waits until no host is being changed or is held for maintenance, and none can start.
func (u Uninstaller) stopNodes(ctx context.Context) error {
	err := u.await(ctx, func(ctx context.Context) ([]string, error) {
		nodes, err := u.nodes(ctx)
		if err != nil {
			return nil, err
		}
		var requests machinistv1.NodeMaintenanceList
		if err := command.List(ctx, u.Client, &requests); client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
			return nil, err
		}
		for i := range nodes {
			// Only a manager can drain. If we waited, the guard would reboot the node with no drain.
			if n := protocol.Of(&nodes[i]); n.OnTrial && n.Drain.IsDrain() && !n.Drained() && !n.Excluded {
				return nil, fmt.Errorf("%w for %s (on trial, and in need of a drain)", errTimeout, n.Name)
			}
		}
		var busy []string
		nodes = slices.DeleteFunc(nodes, func(node corev1.Node) bool {
			why := busyWith(protocol.Of(&node), requests.Items)
			if why != "" {
				busy = append(busy, node.Name+" ("+why+")")
			}
			return why != ""
		})
		changed, err := u.edit(ctx, nodes, stop)
		return append(busy, changed...), err
	})
	if errors.Is(err, errTimeout) {
		return fmt.Errorf("%w\nNothing has been removed, and the manager carries on. Run this again later; "+
			"or, for a node that will not come back, delete its Node or label it %s", err, machinistv1.ExcludeLabel)
	}
	return err
}

// busyWith says why the uninstall has to wait for a node.
func busyWith(n protocol.Node, requests []machinistv1.NodeMaintenance) string {
	holder := slices.IndexFunc(requests, func(r machinistv1.NodeMaintenance) bool {
		// Until it is told that the node is empty, a requester has not begun.
		told := meta.IsStatusConditionTrue(r.Status.Conditions, machinistv1.MaintenanceConditionReady)
		return schedule.RequestOf(&r).Holds(n) && (told || n.DrainedForMaintenance()) && r.DeletionTimestamp.IsZero()
	})
	switch {
	case n.Excluded:
		return ""
	case holder >= 0:
		return "held by NodeMaintenance " + requests[holder].Name
	case n.OnTrial:
		return "on trial"
	case n.Begun():
		return "being changed"
	default:
		return ""
	}
}

// stop keeps a daemon from beginning what it was told to do, and cancels the node's drain. The
// daemon's first step is a write under the Node's resourceVersion, and so only one of the two wins.
func stop(node *corev1.Node) {
	if n := protocol.Of(node); n.MidUpdate() || n.HeldBy != "" {
		protocol.EditOrder(node, func(o *protocol.Order) { o.HeldBy = hold })
	}
	protocol.UncordonNode(node)
}

// clearNodes must run after the daemons are gone, or they would write their annotations again.
func (u Uninstaller) clearNodes(ctx context.Context) error {
	u.Printf("Removing Machinist's annotations, taints and cordons from the nodes")
	var nodes []corev1.Node
	err := u.await(ctx, func(ctx context.Context) (_ []string, err error) {
		if nodes, err = u.nodes(ctx); err != nil {
			return nil, err
		}
		return u.edit(ctx, nodes, protocol.Clear)
	})
	for i := range nodes {
		n := protocol.Of(&nodes[i])
		if n.Excluded && n.OwnCordon {
			u.Printf("Node %s is excluded, and so stays cordoned", n.Name)
		}
		if n.Excluded && n.OutOfLoadBalancers {
			u.Printf("Node %s is excluded, and so keeps the label %s; remove it when you uncordon the node", n.Name, corev1.LabelNodeExcludeBalancers)
		}
	}
	return err
}

func (u Uninstaller) nodes(ctx context.Context) ([]corev1.Node, error) {
	var nodes corev1.NodeList
	err := command.List(ctx, u.Client, &nodes)
	return nodes.Items, err
}

// edit skips excluded nodes, and names those that have changed since they were read.
func (u Uninstaller) edit(ctx context.Context, nodes []corev1.Node, change func(*corev1.Node)) ([]string, error) {
	raced := make([]string, len(nodes))
	err := requeue.Each(nodes, concurrentPatches, func(i int, node corev1.Node) error {
		next := node.DeepCopy()
		if change(next); protocol.Of(&node).Excluded || equality.Semantic.DeepEqual(&node, next) {
			return nil
		}
		err := kube.Patch(ctx, u.Client, &node, next)
		if apierrors.IsConflict(err) {
			raced[i] = node.Name + " (changing)"
		} else if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("patching node %s: %w", node.Name, err)
		}
		return nil
	})
	return slices.DeleteFunc(raced, func(name string) bool { return name == "" }), err
}
