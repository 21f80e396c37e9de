package nodecache

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
)

// Pools lists pools that are not to be changed. They are wanted for each node's
// every event, and a copy would cost as much as their ledgers are long.
func Pools(ctx context.Context, from client.Reader) ([]mcfgv1.MachineConfigPool, error) {
	var pools mcfgv1.MachineConfigPoolList
	if err := from.List(ctx, &pools, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing pools: %w", err)
	}
	return pools.Items, nil
}
