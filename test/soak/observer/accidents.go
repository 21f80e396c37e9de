package observer

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
)

const (
	// EtcdLabel is on three nodes, of which one may be out.
	EtcdLabel = "node-role.kubernetes.io/etcd"
	// RemovalTaint is on a node that an autoscaler is removing.
	RemovalTaint = "ToBeDeletedByClusterAutoscaler"
)

// PoolOf returns the pool in a rendered config's name.
func PoolOf(config string) string {
	rest, rendered := strings.CutPrefix(config, "rendered-")
	if pool, _, _ := strings.Cut(rest, "-"); rendered {
		return pool
	}
	return ""
}

// renders follows which config the manager last rendered for each pool.
type renders struct {
	latest map[string]*mcfgv1.MachineConfig
	// replacedAt has the revision at which a config last stopped being that.
	replacedAt map[string]int64
}

func (j *judge) configChanged(config *mcfgv1.MachineConfig, deleted bool) {
	number := func(c *mcfgv1.MachineConfig) int {
		n, _ := strconv.Atoi(c.Annotations[machinistv1.RevisionAnnotation])
		return n
	}
	pool := PoolOf(config.Name)
	last := j.latest[pool]
	switch {
	case pool == "":
	case deleted && last != nil && last.Name == config.Name:
		// The next one can have a lower number.
		j.latest[pool] = &mcfgv1.MachineConfig{ObjectMeta: metav1.ObjectMeta{Name: config.Name}}
	case !deleted && (last == nil || number(config) >= number(last)):
		if last != nil {
			j.replacedAt[last.Name] = j.revision
		}
		j.latest[pool] = config
		delete(j.replacedAt, config.Name)
	}
}

// checkOrder judges a write that sends a node to a config that it lacks. That write is
// made under the version of the Node before it.
func (j *judge) checkOrder(before node, n *node) {
	p, g := j.grantOf(n)
	if at := j.replacedAt[n.desired()]; p != nil && at != 0 && at < g.read && n.desired() != before.desired() {
		j.violatef("%s was sent to %s, which is not what was last rendered", n.Name, n.desired())
	}
	if before.desired() == before.current() && slices.ContainsFunc(before.Spec.Taints, func(t corev1.Taint) bool { return t.Key == RemovalTaint }) {
		j.violatef("%s was chosen while it was being removed", n.Name)
	}
	_, labelled := n.Labels[CustomLabel]
	if p = j.pools[mcfgv1.WorkerPool]; p == nil || p.UID != g.pool || !labelled || PoolOf(before.desired()) != CustomPool || PoolOf(n.desired()) != mcfgv1.WorkerPool {
		return
	}
	allowed := p.allowedUntil >= g.read || metav1.HasAnnotation(p.ObjectMeta, machinistv1.AllowRemovalAnnotation)
	handedOver := slices.ContainsFunc(j.grants[n.UID], func(h grant) bool {
		return h.slot.Purpose == mcfgv1.SlotHandover && h.slot.Sequence == g.slot.Sequence
	})
	if !allowed && !handedOver {
		j.violatef("%s has left pool %s with no slot there", n.Name, CustomPool)
	}
}

// checkQuorum is checkBudget for the etcd nodes of both pools.
func (j *judge) checkQuorum(n *node, g grant) {
	for _, other := range j.nodes {
		known := other.outSince != 0 && other.outSince <= g.read && other.unavailable()
		if n.Labels[EtcdLabel] != "" && other.Labels[EtcdLabel] != "" && other != n && (other.ours || known) {
			j.violatef("taking out %s beside %s has lost etcd's quorum", n.Name, other.Name)
		}
	}
}
