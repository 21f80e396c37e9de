package marks

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
	"github.com/machinist-dev/machinist/internal/forecast"
	"github.com/machinist-dev/machinist/internal/plan"
)

// rememberedForecasts is well above the number of configs that a cluster's nodes are at.
const rememberedForecasts = 256

// forecasts parses a pair of configs once, and not for each node that goes from one to the other.
type forecasts struct {
	client client.Reader
	known  *lru.Cache
}

// question is a key of forecasts. A rendered config's name stands for its contents.
type question struct {
	from, to, policyVersion string
}

// drains reports whether the way from one config to another has a drain. If there
// is no telling where it starts, it may. A target that cannot be had drains nothing.
func (f *forecasts) drains(ctx context.Context, from, to string) (bool, error) {
	policy := &operatorv1.MachineConfiguration{}
	if err := f.get(ctx, operatorv1.MachineConfigurationName, policy); client.IgnoreNotFound(err) != nil {
		return false, err
	}
	q := question{from: from, to: to, policyVersion: policy.ResourceVersion}
	if answer, known := f.known.Get(q); known {
		return answer.(bool), nil
	}

	var before, after mcfgv1.MachineConfig
	if err := f.get(ctx, to, &after); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	if from != "" {
		if err := f.get(ctx, from, &before); err != nil {
			return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
		}
	}
	actions, err := forecast.Actions(before.Spec, after.Spec, plan.NewPolicy(policy.Spec.NodeDisruptionPolicy))
	drains := err != nil || actions.NeedsDrain()
	f.known.Add(q, drains)
	return drains, nil
}

func (f *forecasts) get(ctx context.Context, name string, into client.Object) error {
	if err := f.client.Get(ctx, client.ObjectKey{Name: name}, into, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("reading %s: %w", name, err)
	}
	return nil
}
