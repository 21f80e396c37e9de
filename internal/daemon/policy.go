package daemon

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/config/render"
	"github.com/machinist-dev/machinist/internal/update"
)

// +kubebuilder:rbac:groups=operator.openshift.io,resources=machineconfigurations,resourceNames=cluster,verbs=get
// +kubebuilder:rbac:groups=machinist.dev,resources=rolloutpolicies,verbs=get

// policies are the cluster's settings for the way to a target.
type policies struct {
	disruption operatorv1.NodeDisruptionPolicy
	rollout    machinistv1.RolloutPolicySpec
}

func (p policies) confirmTimeout() time.Duration {
	if p.rollout.ConfirmTimeout == nil {
		return machinistv1.DefaultConfirmTimeout
	}
	return p.rollout.ConfirmTimeout.Duration
}

// routeTo returns the way to a target, not yet planned.
func (u *pass) routeTo(ctx context.Context, target update.Target) (route, error) {
	// The spec is read and not the status, which can lag behind it.
	disruption := &operatorv1.MachineConfiguration{}
	if err := u.read(ctx, operatorv1.MachineConfigurationName, disruption); err != nil {
		return route{}, err
	}
	// Without its entries a change could cost a reboot. The way back has to stay open, though.
	if disruption.UID == "" && (u.host.Trial == nil || target.Name != u.host.Current.Name) {
		return route{}, fmt.Errorf("waiting for MachineConfiguration %s, which is missing", operatorv1.MachineConfigurationName)
	}
	rollout, err := u.rolloutPolicy(ctx, target)
	if err != nil {
		return route{}, err
	}
	drifts := driftPolicy(rollout.Drift)
	options := update.Options{Policy: change.NewPolicy(disruption.Spec.NodeDisruptionPolicy), IgnoreDrift: drifts.Ignores}
	if target.Name == u.host.Current.Name && u.host.Trial == nil {
		// Staying put, as after a revert, is no occasion to reboot for drift that is only reported.
		options.IgnoreDrift = drifts.Spares
	}
	return route{
		target: target, policies: policies{disruption: disruption.Spec.NodeDisruptionPolicy, rollout: rollout},
		options: options, engine: u.engine.With(options),
	}, nil
}

func (u *pass) rolloutPolicy(ctx context.Context, config update.Target) (machinistv1.RolloutPolicySpec, error) {
	policy := &machinistv1.RolloutPolicy{}
	err := u.read(ctx, poolOf(config), policy)
	return policy.Spec, err
}

// poolOf names a config's pool. A config that came with the host's image has no owner.
func poolOf(config update.Target) string {
	named, _ := render.PoolOf(config.Name)
	return cmp.Or(config.Pool.Name, named)
}

// read gets an object by name, and leaves it empty if there is none.
func (u *pass) read(ctx context.Context, name string, into client.Object) error {
	if name == "" {
		return nil
	}
	if err := u.reader.Get(ctx, client.ObjectKey{Name: name}, into); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading %s: %w", name, err)
	}
	return nil
}
