// Package membership decides which pool a node belongs to.
package membership

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/labelselector"
	"github.com/machinist-dev/machinist/internal/marks"
	"github.com/machinist-dev/machinist/internal/merge"
)

// ErrSelectsAll is the fault of a nodeSelector that is present but empty.
var ErrSelectsAll = errors.New("spec.nodeSelector: an empty selector would select every node; name a label")

// Selector returns the selector of a pool's nodes. An absent one selects nothing.
func Selector(pool *mcfgv1.MachineConfigPool) (labels.Selector, error) {
	selector, err := labelselector.Parse("spec.nodeSelector", pool.Spec.NodeSelector)
	if err != nil {
		return nil, err
	}
	if selector.Empty() {
		return nil, ErrSelectsAll
	}
	return selector, nil
}

// Resolver assigns nodes to pools.
type Resolver struct {
	selectors map[string]labels.Selector
	faulty    []string
}

// NewResolver takes all of a cluster's pools.
func NewResolver(pools []mcfgv1.MachineConfigPool) Resolver {
	r := Resolver{selectors: make(map[string]labels.Selector, len(pools))}
	for i := range pools {
		if selector, err := Selector(&pools[i]); err == nil {
			r.selectors[pools[i].Name] = selector
		} else {
			r.faulty = append(r.faulty, pools[i].Name)
		}
	}
	return r
}

// Assignment is a node's place among the pools.
type Assignment struct {
	// Pool is the node's pool, or empty.
	Pool string
	// Rivals are the custom pools that select the node, if there are several.
	// The node then has no pool: any choice could flip it between their configs.
	Rivals []string
}

// Assign places a node: in master before a custom pool, and in a custom pool
// before worker.
func (r Resolver) Assign(node *corev1.Node) Assignment {
	if node.Labels[corev1.LabelOSStable] == string(corev1.Windows) {
		return Assignment{}
	}
	// A pool whose selector is faulty keeps the nodes that it has. Otherwise a
	// typing mistake would hand them to worker, to be stripped and rebooted.
	if len(r.faulty) > 0 {
		if pool, _ := merge.PoolOf(node.Annotations[mcfgv1.DesiredConfigAnnotation]); slices.Contains(r.faulty, pool) {
			return Assignment{Pool: pool}
		}
	}
	var master, worker bool
	var custom []string
	nodeLabels := labels.Set(marks.LabelsOfOthers(node))
	for name, selector := range r.selectors {
		switch {
		case !selector.Matches(nodeLabels):
		case name == mcfgv1.MasterPool:
			master = true
		case name == mcfgv1.WorkerPool:
			worker = true
		default:
			custom = append(custom, name)
		}
	}
	switch {
	case len(custom) > 1:
		slices.Sort(custom)
		return Assignment{Rivals: custom}
	case master:
		return Assignment{Pool: mcfgv1.MasterPool}
	case len(custom) == 1:
		return Assignment{Pool: custom[0]}
	case worker:
		return Assignment{Pool: mcfgv1.WorkerPool}
	default:
		return Assignment{}
	}
}
