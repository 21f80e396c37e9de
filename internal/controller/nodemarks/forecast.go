package nodemarks

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
)

// drains reports whether the way from one config to another has a drain. No node
// is sent to a target that is missing.
func (r *reconciler) drains(ctx context.Context, from, to string) (bool, error) {
	read := func(name string) (*mcfgv1.MachineConfig, error) {
		config := &mcfgv1.MachineConfig{}
		if err := r.client.Get(ctx, client.ObjectKey{Name: name}, config, client.UnsafeDisableDeepCopy); err != nil {
			return nil, client.IgnoreNotFound(fmt.Errorf("reading MachineConfig %s: %w", name, err))
		}
		return config, nil
	}
	target, err := read(to)
	if target == nil {
		return false, err
	}
	policy := &operatorv1.MachineConfiguration{}
	if err := r.client.Get(ctx, client.ObjectKey{Name: operatorv1.MachineConfigurationName}, policy); client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("reading the node disruption policy: %w", err)
	}
	return r.forecasts.Drains(from, target, policy, read)
}
