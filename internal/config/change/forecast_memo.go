package change

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
)

// remembered is well above the number of configs that a cluster's nodes are at.
const remembered = 256

// ForecastMemo parses a pair of rendered configs once, and not for each node that goes
// from one to the other. It is safe for concurrent use.
type ForecastMemo struct {
	known *lru.Cache
}

// question is a key of a Memo. A rendered config's name stands for its contents.
type question struct {
	from, to   string
	policy     types.UID
	generation int64
}

// NewForecastMemo returns an empty Memo.
func NewForecastMemo() ForecastMemo { return ForecastMemo{known: lru.New(remembered)} }

// Drains reports whether a node needs a drain on its way to a target. The name from
// is empty for a new node; read returns nil for a config that is gone. Where there
// is no telling, it does need one.
func (m ForecastMemo) Drains(
	from string, target *mcfgv1.MachineConfig, policy *operatorv1.MachineConfiguration, read func(name string) (*mcfgv1.MachineConfig, error),
) (bool, error) {
	q := question{from: from, to: target.Name, policy: policy.UID, generation: policy.Generation}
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
	return drains, nil //nolint:nilerr // A config that cannot be read is an answer, which no retry would change.
}
