package rollout

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
)

// forecast returns, of the configs that members run, those from which the target
// needs no drain. A config that is gone or cannot be read is taken to need one.
func (r *reconciler) forecast(
	ctx context.Context, from client.Reader, v *view, target *mcfgv1.MachineConfig, disruption *operatorv1.MachineConfiguration,
) (map[string]bool, error) {
	read := func(name string) (*mcfgv1.MachineConfig, error) { return readConfig(ctx, from, name) }
	inPlace := map[string]bool{}
	for _, n := range v.members {
		if _, done := inPlace[n.Current]; done {
			continue
		}
		drains, err := r.forecasts.Drains(n.Current, target, disruption, read)
		if err != nil {
			return nil, err
		}
		inPlace[n.Current] = !drains
	}
	return inPlace, nil
}
