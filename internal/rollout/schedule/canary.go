package schedule

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
)

// Well reports whether a canary still speaks for its config. Drift is not the
// config's fault.
func (n Node) Well() bool { return n.Healthy() && (!n.Failed() || n.Drift != "") }

// Trying reports whether the target is for canaries only.
func (p Pool) NeedsCanaries() bool {
	return p.CanaryCount > 0 && p.Target != "" && p.Canary.NeedsCanary(p.Target) && p.Canary.HaltOf(p.Target) == nil
}

// reviewProof brings up to date what the pool knows of its target. It runs
// before any order is given, so none can follow a rollback that was in view.
func (l *scheduler) reviewProof() {
	if l.pool.Target == "" {
		l.noteDeletions()
		return
	}
	proof := &l.pool.Canary
	l.liftHalt()
	inherited := l.dropInheritedHalt()
	l.noteRollbacks()
	l.noteDeletions()
	if l.pool.NeedsCanaries() && proof.Trying == l.pool.Target {
		l.followCanaries()
	} else {
		proof.Canaries = nil
	}
	l.noteChange()
	l.inheritHalt(inherited)
	l.prove()
	if !l.pool.NeedsCanaries() || len(proof.Canaries) == 0 {
		proof.Trying, proof.Canaries, proof.SoakingSince = "", nil, nil
	}
	l.vacancies, l.turn = l.countVacancies(), l.findTurn()
	l.choosy = l.vacancies > 0 && l.healthyCandidate()
}

// prove records that the target needs no more canaries, and later that its rollout has
// finished. From then on, going back to an earlier target is a change like any other.
func (l *scheduler) prove() {
	proof, target := &l.pool.Canary, l.pool.Target
	if l.halted() {
		return
	}
	if proof.NeedsCanary(target) && (l.soaked() || l.reached()) {
		// A target that is proved again keeps its place, by which rescues tells a revert.
		if !slices.Contains(proof.Verified, target) {
			proof.Verified = remember(proof.Verified, target)
		}
		proof.Superseded = without(proof.Superseded, []string{target})
	}
	if l.finished = !l.pool.NeedsCanaries() && l.everyNodeInServiceDone(); l.finished {
		proof.Superseded = without(proof.Verified, []string{target})
	}
}

// everyNodeInServiceDone leaves out dead, cordoned and new nodes. Large pools always
// have some, and their rollouts would never finish.
func (l *scheduler) everyNodeInServiceDone() bool {
	arrived := false
	for _, n := range l.pool.Nodes {
		switch {
		case n.Membership != Member || n.Current == "":
		case n.Current == l.pool.Target:
			arrived = true
		case n.changing() || (n.Ready() && l.pool.Behind(n)):
			return false
		}
	}
	return arrived
}

// followCanaries records how far each canary is, and drops those that can prove
// nothing, which makes room for others.
func (l *scheduler) followCanaries() {
	held, failing := map[string]bool{}, map[string]bool{}
	for _, h := range l.holders {
		held[h.Name], failing[h.Name] = h.updating(), h.slot.UnhealthyTrial != nil
	}
	var kept []mcfgv1.Canary
	for _, c := range l.pool.Canary.Canaries {
		n, exists := l.find(c.Node)
		if !exists || n.UID != c.NodeUID {
			// Clouds delete the nodes that a config kills. Without this, it would
			// be given one canary after another.
			if c.Stage != mcfgv1.CanaryChosen {
				l.halt(mcfgv1.Halt{
					Config: l.pool.Target, ID: string(c.NodeUID), Node: c.Node, LastGood: c.LastGood,
					Reason: "the canary was deleted after it activated the config",
				})
			}
			continue
		}
		if n.Removing && !failing[n.Name] && (n.Healthy() || c.Stage != mcfgv1.CanaryConfirmed) {
			continue // It was marked before anything went wrong, so its deletion says nothing.
		}
		if c.Stage = stageOf(n, c.Stage, l.pool.Target, held[n.Name]); c.Stage != "" {
			kept = append(kept, c)
		}
	}
	l.pool.Canary.Canaries = kept
}

// stageOf returns a canary's next stage, or none if it is a canary no more.
func stageOf(n Node, stage mcfgv1.CanaryStage, target string, holdsSlot bool) mcfgv1.CanaryStage {
	arrived := n.Current == target
	switch {
	case n.Membership != Member, !arrived && (!holdsSlot || stage == mcfgv1.CanaryConfirmed):
		return ""
	case stage == mcfgv1.CanaryConfirmed:
		return stage
	case arrived && n.Outcome == machinistv1.OutcomeMatched:
		return ""
	case !holdsSlot:
		return mcfgv1.CanaryConfirmed
	case arrived, n.Desired == target && n.Activating() && !n.HasRolledBack(target):
		return mcfgv1.CanaryActivating
	default:
		return stage
	}
}

// soaked reports whether enough canaries have been well for long enough. The
// soak starts over after any of them was not.
func (l *scheduler) soaked() bool {
	proof := &l.pool.Canary
	confirmed := l.confirmedCanaries()
	// A pool can have fewer nodes to change than its policy has canaries.
	enough := confirmed >= l.pool.CanaryCount || (confirmed == len(proof.Canaries) && !slices.ContainsFunc(l.pool.Nodes, l.pool.Behind))
	switch {
	case confirmed == 0 || !enough || l.canaryUnwell():
		proof.SoakingSince = nil
		return false
	case l.pool.Soak == 0:
		return true
	case proof.SoakingSince == nil:
		// The API keeps whole seconds, and rounding down would cut the soak short.
		proof.SoakingSince = new(metav1.NewTime(l.now.Truncate(time.Second).Add(time.Second)))
	}
	return !l.now.Time.Before(proof.SoakingSince.Add(l.pool.Soak))
}

func (l *scheduler) confirmedCanaries() (count int) {
	for _, c := range l.pool.Canary.Canaries {
		if c.Stage == mcfgv1.CanaryConfirmed {
			count++
		}
	}
	return count
}

func (l *scheduler) canaryUnwell() bool {
	return slices.ContainsFunc(l.pool.Canary.Canaries, func(c mcfgv1.Canary) bool {
		return c.Stage == mcfgv1.CanaryConfirmed && !l.node(c.Node).Well()
	})
}

// reached reports whether the whole pool runs the target, with no canary to wait
// for: every node matched it or was adopted into it, or the policy asks for none.
func (l *scheduler) reached() bool {
	return len(l.holders) == 0 && len(l.pool.Canary.Canaries) == 0 && len(l.idle) > 0 &&
		!slices.ContainsFunc(l.idle, func(n Node) bool { return n.Current != l.pool.Target })
}

func (l *scheduler) countVacancies() int {
	if !l.pool.NeedsCanaries() || l.canaryUnwell() {
		return 0
	}
	return l.pool.CanaryCount - len(l.pool.Canary.Canaries)
}

// healthyCandidate reports whether a healthy node could be a canary, now or once
// the healthy holders are back.
func (l *scheduler) healthyCandidate() bool {
	lost, found := 0, false
	for _, n := range l.pool.Nodes {
		if !n.Healthy() || (n.Cordoned && !n.OwnCordon) {
			lost++
		} else if !found && l.pool.Behind(n) && n.Current != l.pool.Target {
			_, atRisk := l.quorumRisk(n, false)
			found = !atRisk
		}
	}
	return found && lost < l.pool.Limit
}

// letIn reports whether a node may be sent to the target, and makes it a canary
// if that is what it takes.
func (l *scheduler) letIn(n Node) bool {
	switch {
	case l.pool.adoptable(n), n.Current == l.pool.Target && !n.HasRolledBack(l.pool.Target):
		return true // Nothing new comes to its host.
	case l.halted():
		return false
	case !l.pool.NeedsCanaries() || n.Current == l.pool.Target:
		return true
	case l.pool.rescues(n) && slices.Contains(l.pool.Canary.Verified, l.pool.Target):
		return true // It is out already, and the config that it goes back to has worked.
	case l.vacancies <= 0 || (!n.Healthy() && l.choosy):
	case l.turn.mayStart:
		l.enlist(n)
	default:
		l.wantsCanary = true
	}
	return l.isCanary(n)
}

func (l *scheduler) isCanary(n Node) bool {
	return slices.ContainsFunc(l.pool.Canary.Canaries, func(c mcfgv1.Canary) bool { return c.Node == n.Name })
}

func (l *scheduler) enlist(n Node) {
	proof := &l.pool.Canary
	if l.isCanary(n) || len(proof.Canaries) >= MaxSlots {
		return
	}
	l.vacancies--
	proof.Trying = l.pool.Target
	proof.Canaries = append(proof.Canaries, mcfgv1.Canary{Node: n.Name, NodeUID: n.UID, LastGood: n.Current, Stage: mcfgv1.CanaryChosen})
}

// enlistHolders makes canaries of the nodes that are on their way to an unproved
// target already: aimed by hand, say, or admitted under another policy.
func (l *scheduler) enlistHolders() {
	target := l.pool.Target
	if !l.pool.NeedsCanaries() {
		return
	}
	reverting := slices.Contains(l.pool.Canary.Verified, target)
	for _, h := range l.holders {
		// A node that is sent back for being unhealthy may never answer.
		rescued := reverting && (h.slot.Unbudgeted || !h.Healthy())
		if h.Membership == Member && h.Desired == target && h.Current != target && h.MidUpdate() &&
			!h.HasRolledBack(target) && !l.pool.adoptable(h.Node) && !h.Removing && !rescued {
			l.enlist(h.Node)
		}
	}
}
