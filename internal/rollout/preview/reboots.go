package preview

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/config/poolspec"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// Reboots counts, by pool, the nodes that this change will reboot. Unlike On, it leaves out
// reboots that only an earlier change needs. It renders only the pools that the change
// affects, and counts nothing for one that cannot be rendered.
func (c Change) Reboots(nodes []corev1.Node) map[string]int {
	before, after := poolspec.NewResolver(c.Before.Pools), poolspec.NewResolver(c.After.Pools)
	answers, counts := map[move]bool{}, map[string]int{}
	for i := range nodes {
		n := protocol.Of(&nodes[i])
		m := move{startOf(n), before.Select(&nodes[i]).Pool, after.Select(&nodes[i]).Pool}
		if n.Excluded || !n.Announced() || m.newPool == "" {
			continue
		}
		if _, known := answers[m]; !known {
			answers[m] = c.reboots(m)
		}
		if answers[m] {
			counts[m.newPool]++
		}
	}
	return counts
}

// move is all that decides whether the change reboots a node.
type move struct {
	start            protocol.Revision
	oldPool, newPool string
}

func (c Change) reboots(m move) bool {
	if m.oldPool == m.newPool && c.sameInputs(m.newPool) {
		return false
	}
	to, err := renderPool(c.After, m.newPool)
	if err != nil || (to.name == m.start.Config && !m.start.Incomplete) {
		return false
	}
	needsReboot := func(from config) bool { return c.causes(from, to).Actions().Has(change.Reboot) }
	// Render the old pool too, because its stored target lags a second behind each change.
	if m.oldPool != "" {
		if earlier, err := renderPool(c.Before, m.oldPool); err == nil && !needsReboot(earlier) {
			return false
		}
	}
	return needsReboot(storedConfig(c.Before, m.start))
}
