package daemon

import (
	"cmp"
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
	"github.com/machinist-dev/machinist/internal/apply"
	"github.com/machinist-dev/machinist/internal/drift"
	"github.com/machinist-dev/machinist/internal/merge"
	"github.com/machinist-dev/machinist/internal/plan"
)

// +kubebuilder:rbac:groups=operator.openshift.io,resources=machineconfigurations,resourceNames=cluster,verbs=get
// +kubebuilder:rbac:groups=machinist.dev,resources=rolloutpolicies,verbs=get

// engineFor returns the engine with the cluster's policies for the way to a target.
func (u *update) engineFor(ctx context.Context, target apply.Target) (*apply.Engine, error) {
	// The spec is read and not the status, which can lag behind it.
	disruption := &operatorv1.MachineConfiguration{}
	if err := u.read(ctx, operatorv1.MachineConfigurationName, disruption); err != nil {
		return nil, err
	}
	drifts, err := u.driftPolicy(ctx, target)
	if err != nil {
		return nil, err
	}
	options := apply.Options{Policy: plan.NewPolicy(disruption.Spec.NodeDisruptionPolicy), Leaves: drifts.Ignores}
	if target.Name == u.host.Current.Name && u.host.Trial == nil {
		// Staying put, as after a revert, is no occasion to reboot for drift that is only reported.
		options.Leaves = drifts.Spares
	}
	return u.engine.With(options), nil
}

func (u *update) driftPolicy(ctx context.Context, config apply.Target) (drift.Policy, error) {
	policy := &machinistv1.RolloutPolicy{}
	err := u.read(ctx, poolOf(config), policy)
	return drift.Policy(policy.Spec.Drift), err
}

// poolOf names a config's pool. A config that came with the host's image has no owner.
func poolOf(config apply.Target) string {
	named, _ := merge.PoolOf(config.Name)
	return cmp.Or(config.Pool.Name, named)
}

// read gets an object by name, and leaves it empty if there is none.
func (u *update) read(ctx context.Context, name string, into client.Object) error {
	if name == "" {
		return nil
	}
	if err := u.reader.Get(ctx, client.ObjectKey{Name: name}, into); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading %s: %w", name, err)
	}
	return nil
}
