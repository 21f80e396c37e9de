package schedule

import (
	"cmp"
	"slices"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
)

// openDomain returns the rack or zone in which Machinist may start work of its own:
// the one that it is at work in, or else the first that has work left. A pool
// without a topology key is one domain with no name.
//
// Nodes that are unwell or cordoned by others keep no domain open, or one dead
// machine would stop the rollout.
func (a *admission) openDomain(candidates []Node) string {
	var domains []string
	for _, h := range a.holders {
		if h.slot.Purpose == mcfgv1.SlotUpdate && h.Standing == Member {
			return h.Domain // The oldest slot decides.
		}
	}
	for _, n := range candidates {
		if n.Ready() && !a.pool.adoptable(n) {
			domains = append(domains, n.Domain)
		}
	}
	// Reboots follow the updates, unless those cannot go on.
	if len(domains) == 0 || a.halted() {
		domains = nil
		for _, r := range a.line {
			if r.Own() {
				domains = append(domains, a.node(r.Node).Domain)
			}
		}
	}
	if len(domains) == 0 {
		return ""
	}

	begun, last := map[string]bool{}, a.node(a.pool.Last)
	for _, n := range a.pool.Nodes {
		tried := n.Current == a.pool.Target || n.Deferred.Config == a.pool.Target
		begun[n.Domain] = begun[n.Domain] || (n.Standing == Member && tried)
	}
	return slices.MinFunc(domains, func(x, y string) int {
		return cmp.Or(
			falseFirst(!begun[x], !begun[y]),
			falseFirst(x == last.Domain, y == last.Domain),
			falseFirst(x == "", y == ""),
			cmp.Compare(x, y),
		)
	})
}
