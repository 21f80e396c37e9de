package change

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
)

// cacheSize is well above the number of configs that a cluster's nodes are at.
const cacheSize = 256

// ForecastMemo parses a pair of rendered configs once, and not for each node that goes
// from one to the other. It is safe for concurrent use.
type ForecastMemo struct {
	known *lru.Cache
}

// forecastKey needs only names, because a rendered config's name identifies its contents.
type forecastKey struct {
	from, to   string
	policy     types.UID
	generation int64
}

// NewForecastMemo returns an empty ForecastMemo.
func NewForecastMemo() ForecastMemo { return ForecastMemo{known: lru.New(cacheSize)} }

// Drains reports whether a node needs a drain on its way to a target. The name from
// is empty for a new node; read returns nil for a config that is gone. If it
// cannot tell, it reports true.
func (m ForecastMemo) Drains(
	from string, target *mcfgv1.MachineConfig, policy *operatorv1.MachineConfiguration, read func(name string) (*mcfgv1.MachineConfig, error),
) (bool, error) {
	q := forecastKey{from: from, to: target.Name, policy: policy.UID, generation: policy.Generation}
	if drains, known := m.known.Get(q); known {
		return drains == true, nil
	}
	var start mcfgv1.MachineConfigSpec
	if from != "" {
		config, err := read(from)
		if config == nil || err != nil {
			return true, err
		}
		start = config.Spec
	}
	actions, err := Forecast(start, target.Spec, NewPolicy(policy.Spec.NodeDisruptionPolicy))
	drains := err != nil || actions.NeedsDrain()
	m.known.Add(q, drains)
	return drains, nil //nolint:nilerr // No retry would make an invalid config readable.
}
