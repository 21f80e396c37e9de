package poolspec

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
)

// dropped reports whether an edit of the pool's nodeSelector has left the node out.
// A node that was relabelled matches none of the earlier selectors either.
func (p *pool) dropped(node *corev1.Node) bool {
	return !p.matches(p.selector, node) &&
		slices.ContainsFunc(p.recorded(), func(earlier metav1.LabelSelector) bool { return p.matched(earlier, node) })
}

// gained reports whether an edit of the pool's nodeSelector has added the node. A node that still
// has a slot in this pool was just leaving it, and may come back at once.
func (p *pool) gained(node *corev1.Node) bool {
	return slices.ContainsFunc(p.recorded(), func(earlier metav1.LabelSelector) bool { return !p.matched(earlier, node) }) &&
		p.Status.SlotOf(node.Name, node.UID) == nil
}

// recorded returns the selectors that the pool is known to have had. One that was
// deleted and created again may have had any, and the empty selector stands for that.
func (p *pool) recorded() []metav1.LabelSelector {
	if len(p.Status.NodeSelectors) == 0 {
		return []metav1.LabelSelector{{}}
	}
	return p.Status.NodeSelectors
}

func (p *pool) matched(earlier metav1.LabelSelector, node *corev1.Node) bool {
	selector, err := metav1.LabelSelectorAsSelector(&earlier)
	return err == nil && p.matches(selector, node)
}

// handsOver reports whether the pool has given the node a slot in which to leave.
func (p *pool) handsOver(node *corev1.Node) bool {
	slot := p.Status.SlotOf(node.Name, node.UID)
	return slot != nil && slot.Purpose == mcfgv1.SlotHandover
}

// SelectorsToRecord returns a pool's next status.nodeSelectors: the current one, and
// the earlier ones that show a node to be leaving, or coming in, because of an edit.
func (r Resolver) SelectorsToRecord(name string, nodes []corev1.Node) []metav1.LabelSelector {
	p := r.pools[name]
	if p.selector == nil {
		return p.Status.NodeSelectors
	}
	var selectors []metav1.LabelSelector
	if p.Spec.NodeSelector != nil {
		selectors = append(selectors, *p.Spec.NodeSelector)
	}
	for _, earlier := range p.recorded() {
		if equality.Semantic.DeepEqual(&earlier, p.Spec.NodeSelector) {
			continue
		}
		for i := range nodes {
			node := &nodes[i]
			if matched := p.matched(earlier, node); (matched && r.movesOut(p, node)) || (!matched && r.movesIn(p, node)) {
				selectors = append(selectors, earlier)
				break
			}
		}
	}
	return selectors
}

// movesOut reports whether a node has the config of a pool that no longer selects it,
// and has another pool to go to.
func (r Resolver) movesOut(p *pool, node *corev1.Node) bool {
	// A node that is being handed over can still be sent back to the config that it has.
	ours := LastPool(node) == p.Name || p.handsOver(node)
	return ours && !p.matches(p.selector, node) && r.Select(node).Pool != ""
}

// movesIn reports whether a pool selects a node that another pool still has.
func (r Resolver) movesIn(p *pool, node *corev1.Node) bool {
	last := LastPool(node)
	return last != p.Name && r.pools[last] != nil && r.Select(node).Pool == p.Name
}
