package rollout

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
	"github.com/machinist-dev/machinist/internal/forecast"
	"github.com/machinist-dev/machinist/internal/plan"
)

// rememberedForecasts bounds the cache that saves parsing two configs in every pass.
const rememberedForecasts = 256

// change identifies a forecast. A rendered config's name stands for its content.
type change struct {
	from, to   string
	policy     types.UID
	generation int64
}

// forecast returns, of the configs that members run, those from which the target
// needs no drain. A config that is gone or cannot be read is taken to need one.
func (r *reconciler) forecast(ctx context.Context, from client.Reader, v *view, target *mcfgv1.MachineConfig) (map[string]bool, error) {
	disruption := &operatorv1.MachineConfiguration{}
	if err := from.Get(ctx, client.ObjectKey{Name: operatorv1.MachineConfigurationName}, disruption); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading the node disruption policy: %w", err)
	}
	inPlace := map[string]bool{}
	for _, n := range v.members {
		if _, done := inPlace[n.Current]; done {
			continue
		}
		key := change{from: n.Current, to: target.Name, policy: disruption.UID, generation: disruption.Generation}
		if known, found := r.forecasts.Get(key); found {
			inPlace[n.Current] = known == true
			continue
		}
		current, err := readConfig(ctx, from, n.Current)
		if err != nil {
			return nil, err
		}
		if n.Current == "" {
			current = &mcfgv1.MachineConfig{}
		}
		if inPlace[n.Current] = false; current != nil {
			actions, err := forecast.Actions(current.Spec, target.Spec, plan.NewPolicy(disruption.Spec.NodeDisruptionPolicy))
			inPlace[n.Current] = err == nil && !actions.NeedsDrain()
			r.forecasts.Add(key, inPlace[n.Current])
		}
	}
	return inPlace, nil
}
