package nodecache

import (
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// Pools lists the pools, which the caller must not change. Every event of every
// node needs them, and copying all their slots would be too slow.
func Pools(ctx context.Context, from client.Reader) ([]mcfgv1.MachineConfigPool, error) {
	var pools mcfgv1.MachineConfigPoolList
	if err := from.List(ctx, &pools, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing pools: %w", err)
	}
	return pools.Items, nil
}

// Config returns a MachineConfig, which the caller must not change, or nil if it does not exist.
func Config(ctx context.Context, from client.Reader, name string) (*mcfgv1.MachineConfig, error) {
	if name == "" {
		return nil, nil
	}
	config := &mcfgv1.MachineConfig{}
	if err := from.Get(ctx, client.ObjectKey{Name: name}, config, client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(fmt.Errorf("reading MachineConfig %s: %w", name, err))
	}
	return config, nil
}

// Changed reports whether an update of a Node matters to a rollout. Heartbeats and other people's annotations do not.
func Changed(before, after *corev1.Node) bool {
	return protocol.Of(before) != protocol.Of(after) || !maps.Equal(before.Labels, after.Labels)
}

// NodesWhere maps any event to the cached nodes that match.
func NodesWhere(cache client.Reader, match func(*corev1.Node) bool) handler.MapFunc {
	return func(ctx context.Context, _ client.Object) (requests []reconcile.Request) {
		var nodes corev1.NodeList
		if err := cache.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
			// The cache fails only before it has synced, when every node is queued anyway.
			logf.FromContext(ctx).V(1).Info("Cannot list nodes yet", "cause", err.Error())
		}
		for i := range nodes.Items {
			if node := &nodes.Items[i]; match(node) {
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(node)})
			}
		}
		return requests
	}
}
