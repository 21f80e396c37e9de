package schedule

import (
	"cmp"
	"slices"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
)

// domain is a rack or zone. A pool without a topology key is one domain with no name.
type domain struct {
	name string
	// begun says that one of its nodes has the target, or has tried it.
	begun      bool
	hasManager bool
	// queue has its waiting nodes, in a simulation.
	queue []*Node
}

func (p Pool) findDomains() map[string]*domain {
	domains := map[string]*domain{}
	for i := range p.Nodes {
		n := &p.Nodes[i]
		d := domains[n.Domain]
		if d == nil {
			d = &domain{name: n.Domain}
			domains[n.Domain] = d
		}
		d.begun = d.begun || (n.Membership == Member && (n.Has(p.Target) || n.Deferred.Config == p.Target))
		d.hasManager = d.hasManager || n.Name == p.ManagerNode
	}
	return domains
}

// compare puts domains in the order in which they are updated.
func (d *domain) compare(other *domain) int {
	return cmp.Or(
		falseFirst(!d.begun, !other.begun),
		falseFirst(d.hasManager, other.hasManager),
		falseFirst(d.name == "", other.name == ""),
		cmp.Compare(d.name, other.name),
	)
}

// openDomain returns the domain in which Machinist may start work by itself: the one
// where it is working, or else the first that has work left.
//
// A node that is unhealthy, or cordoned by someone else, keeps no domain open.
// Otherwise one dead machine would stop the rollout.
func (s *scheduler) openDomain(candidates []*Node) string {
	for _, h := range s.holders {
		if h.slot.Purpose == mcfgv1.SlotUpdate && h.Membership == Member {
			return h.Domain // The oldest slot decides.
		}
	}
	var names []string
	for _, n := range candidates {
		if n.Ready() && !s.adoptable(*n) {
			names = append(names, n.Domain)
		}
	}
	// Automatic reboots come after the updates, unless those are halted.
	if len(names) == 0 || s.halted() {
		names = nil
		for _, r := range s.queue {
			if r.Automatic() {
				names = append(names, s.byName[r.Node].Domain)
			}
		}
	}
	if len(names) == 0 {
		return ""
	}
	domains := s.findDomains()
	return slices.MinFunc(names, func(x, y string) int { return domains[x].compare(domains[y]) })
}
