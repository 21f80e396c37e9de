// Package poolspec says what a pool's spec and policy mean: its nodes, its budget and its windows.
package poolspec

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/field"
	"github.com/machinist-dev/machinist/internal/config/render"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// ErrSelectsAll is the error for a nodeSelector that is present but empty.
var ErrSelectsAll = errors.New("spec.nodeSelector: an empty selector would select every node; name a label")

// Selector returns the selector of a pool's nodes. An absent one selects nothing.
func Selector(pool *mcfgv1.MachineConfigPool) (labels.Selector, error) {
	selector, err := field.Selector("spec.nodeSelector", pool.Spec.NodeSelector)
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
	pools map[string]*pool
}

// pool is a MachineConfigPool with its selector parsed.
type pool struct {
	*mcfgv1.MachineConfigPool
	// selector is nil if it is invalid.
	selector labels.Selector
}

// NewResolver takes all of a cluster's pools.
func NewResolver(pools []mcfgv1.MachineConfigPool) Resolver {
	r := Resolver{pools: make(map[string]*pool, len(pools))}
	for i := range pools {
		// The pool's status reports the error.
		selector, _ := Selector(&pools[i])
		r.pools[pools[i].Name] = &pool{&pools[i], selector}
	}
	return r
}

// Assignment is a node's place among the pools.
type Assignment struct {
	// Pool is the pool that manages the node now, or empty.
	Pool string
	// Rivals are the custom pools that select the node, if there are several.
	// The node then has no pool: any choice could flip it between their configs.
	Rivals []string
	// Next is the pool that selects the node, if the node may not join it yet. Pool is
	// then the one that it has yet to leave, or is empty if that one has been deleted.
	Next string
	// From is the pool that is handing the node over to Pool, if any.
	From string
}

// Assign finds a node's pool. A node whose labels have changed moves at once. An edit of a
// selector, or the deletion of its pool, may be a mistake, so it moves no node by itself.
func (r Resolver) Assign(node *corev1.Node) Assignment {
	at := r.Select(node)
	name := LastPool(node)
	if name == "" || at.Pool == "" || at.Pool == name {
		return at
	}
	switch last := r.pools[name]; {
	case last == nil && !metav1.HasAnnotation(r.pools[at.Pool].ObjectMeta, machinistv1.AllowRemovalAnnotation):
		return Assignment{Next: at.Pool}
	case last != nil && last.handsOver(node):
		return Assignment{Pool: at.Pool, From: name}
	case last != nil && (last.dropped(node) || r.pools[at.Pool].gained(node)):
		return Assignment{Pool: name, Next: at.Pool}
	default:
		return at
	}
}

// LastPool returns the pool that the node was last known to be in, if any.
func LastPool(node *corev1.Node) string {
	order := protocol.OrderOf(node)
	if order.Joined != "" {
		return order.Joined
	}
	config := order.Desired
	// Uninstalling leaves only the sequence number. A host with none may have its config from an image.
	if config == "" && order.Sequence > 0 {
		config = protocol.ReportOf(node).Current
	}
	name, _ := render.PoolOf(config)
	return name
}

// Select returns the pool where a node ends up. master wins over a custom pool,
// and a custom pool wins over worker.
func (r Resolver) Select(node *corev1.Node) Assignment {
	if node.Labels[corev1.LabelOSStable] == string(corev1.Windows) {
		return Assignment{}
	}
	// A pool whose selector is invalid keeps the nodes that it has. Otherwise a
	// typing mistake would hand them to worker, to be stripped and rebooted.
	if last := r.pools[LastPool(node)]; last != nil && last.selector == nil {
		return Assignment{Pool: last.Name}
	}
	var master, worker bool
	var custom []string
	for name, p := range r.pools {
		switch {
		case p.selector == nil || !p.matches(p.selector, node):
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

func (p *pool) matches(selector labels.Selector, node *corev1.Node) bool {
	nodeLabels := labels.Set(protocol.LabelsOfOthers(node))
	if metav1.HasAnnotation(p.ObjectMeta, machinistv1.AllControlPlaneLabelsAnnotation) && protocol.RolesOf(nodeLabels).Any() {
		nodeLabels = labels.Merge(labels.Set{protocol.ControlPlaneLabel: ""}, nodeLabels)
	}
	return selector.Matches(nodeLabels)
}
