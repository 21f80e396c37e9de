package schedule

import (
	"cmp"
	"slices"
	"time"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
)

// Pools that share a change tell each other how far they are in Canary.Change. No single
// write orders two pools' canaries. So a pool first stores its claim, and starts in a
// later pass, which has read the others' claims since. Of two claims, the better rank stays.

const (
	// startTimeout is how long other pools wait for a canary that has not got as far as its trial.
	startTimeout = 2 * time.Minute
	// controlPlaneDelay lets the other pools get their targets, and so claim a change first.
	controlPlaneDelay = 3 * time.Second
)

// The values of Change.Rank.
const (
	// rankRetry has a retry start on the node that rolled back, and spare the others.
	rankRetry = iota - 1
	rankWorkers
	rankControlPlane
)

// Peer is another pool.
type Peer struct {
	Name    string
	Created time.Time
	// Target is its spec.configuration.name.
	Target   string
	HasNodes bool
	Canary   mcfgv1.CanaryStatus
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(id string) bool { return slices.Contains(b, id) })
}

func without(list, drop []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(item string) bool { return slices.Contains(drop, item) })
}

func confirmed(c mcfgv1.Change) bool {
	return c.Stage == mcfgv1.ChangeConfirmed || c.Stage == mcfgv1.ChangeFinished
}

func started(c mcfgv1.Change) bool {
	return c.Stage == mcfgv1.ChangeStarted || c.Stage == mcfgv1.ChangeApplied
}

// noteChange begins the record of a new target.
func (l *scheduler) noteChange() {
	change := &l.pool.Canary.Change
	if change.Config == l.pool.Target {
		return
	}
	last := *change
	*change = mcfgv1.Change{}
	if len(l.pool.ChangeIDs) == 0 {
		return
	}
	*change = mcfgv1.Change{Config: l.pool.Target, IDs: l.pool.ChangeIDs, Stage: mcfgv1.ChangePending, Since: l.now}
	// The pool that is trying a change goes on with it when another is added.
	if started(last) && overlap(l.untried(last.IDs), change.IDs) {
		change.Stage = mcfgv1.ChangeStarted
	}
}

// inheritHalt halts the target if another pool has rolled back a change in it. Such a
// halt lasts as long as its source, and so is derived again in every pass from the last one.
func (l *scheduler) inheritHalt(last *mcfgv1.Halt) {
	proof := &l.pool.Canary
	if l.halted() || proof.Change.Stage == mcfgv1.ChangeFinished {
		return
	}
	// A pool that was deleted has taken its halts along, and nobody has asked for a retry.
	if last != nil && !slices.ContainsFunc(l.pool.Peers, func(p Peer) bool { return p.Name == last.Pool && !p.Created.After(last.Since.Time) }) {
		proof.Halts = append(proof.Halts, *last)
		return
	}
	halts := l.peersHalts()
	if slices.ContainsFunc(halts, func(h mcfgv1.Halt) bool { return h.ID == l.pool.Retry }) && !slices.Contains(proof.Change.Retried, l.pool.Retry) {
		proof.Change.Retried = nil
		for _, h := range halts {
			proof.Change.Retried = append(proof.Change.Retried, h.ID)
		}
	}
	for _, h := range halts {
		if slices.Contains(proof.Change.Retried, h.ID) {
			continue
		}
		if h.Config, h.ChangeIDs, h.Since = l.pool.Target, nil, l.now; last != nil && last.ID == h.ID {
			h.Since = last.Since
		}
		proof.Halts = append(proof.Halts, h)
		return
	}
}

// peersHalts returns the rollbacks in other pools of a change that this one would take.
func (l *scheduler) peersHalts() (halts []mcfgv1.Halt) {
	proof := l.pool.Canary
	for _, peer := range l.pool.Peers {
		for _, h := range peer.Canary.Halts {
			// Two pools that both failed with a change must not keep each other from trying its fix.
			failedHere := slices.ContainsFunc(proof.Halts, func(own mcfgv1.Halt) bool { return overlap(own.ChangeIDs, h.ChangeIDs) })
			if overlap(h.ChangeIDs, proof.Change.IDs) && (h.Config == peer.Target || !failedHere) {
				h.Pool = peer.Name
				halts = append(halts, h)
			}
		}
	}
	return halts
}

// turn says whether the pool may choose its first canary.
type turn struct {
	// after is the pool to wait for, if any.
	after string
	// mayClaim says that no other pool comes before this one, and mayStart that it is certain.
	mayClaim, mayStart bool
}

// untried returns the changes that no other pool has confirmed.
func (l *scheduler) untried(ids []string) []string {
	for _, peer := range l.pool.Peers {
		if confirmed(peer.Canary.Change) {
			ids = without(ids, peer.Canary.Change.IDs)
		}
	}
	return ids
}

// findTurn looks at the pools that have a change in common with this one, which none has confirmed.
func (l *scheduler) findTurn() turn {
	change := l.pool.Canary.Change
	untried := l.untried(change.IDs)
	if len(untried) == 0 || len(l.pool.Canary.Canaries) > 0 || confirmed(change) || !slices.ContainsFunc(l.pool.Peers, func(p Peer) bool { return p.HasNodes }) {
		return turn{mayClaim: true, mayStart: true}
	}
	rank := l.rank()
	t := turn{mayClaim: rank != rankControlPlane || !l.now.Time.Before(change.Since.Add(controlPlaneDelay))}
	for _, peer := range l.pool.Peers {
		theirs := peer.Canary.Change
		ahead := cmp.Or(cmp.Compare(theirs.Rank, rank), cmp.Compare(peer.Name, l.pool.Name)) < 0
		switch {
		case !overlap(theirs.IDs, untried):
		case theirs.Stage == mcfgv1.ChangeApplied,
			theirs.Stage == mcfgv1.ChangeStarted && l.now.Time.Before(theirs.Since.Add(startTimeout)):
			return turn{after: peer.Name}
		case ahead && !started(change) && (theirs.Stage == mcfgv1.ChangeWaiting || theirs.Stage == mcfgv1.ChangeClaimed):
			t.after, t.mayClaim = peer.Name, false
		case theirs.Stage == mcfgv1.ChangeClaimed:
			// It will give way, unless it has started before it could see our claim.
			t.after = cmp.Or(t.after, peer.Name)
		}
	}
	t.mayStart = t.mayClaim && t.after == "" && (change.Stage == mcfgv1.ChangeClaimed || started(change))
	return t
}

func (l *scheduler) rank() int32 {
	rank := int32(rankWorkers)
	for _, n := range l.pool.Nodes {
		switch {
		case n.Membership != Member:
		case n.HasRolledBack(l.pool.Target):
			return rankRetry
		case l.pool.InControlPlane(n.Name):
			rank = rankControlPlane
		}
	}
	return rank
}

// recordChange tells the other pools how far this one is, after this decision.
func (l *scheduler) recordChange() {
	proof := &l.pool.Canary
	change := &proof.Change
	if change.Config == "" {
		return
	}
	last := *change
	change.Stage = l.changeStage()
	if started(*change) && !started(last) {
		change.Since = l.now
	}
	if change.Stage == mcfgv1.ChangeWaiting || change.Stage == mcfgv1.ChangeClaimed {
		change.Rank = l.rank()
		l.TriesFirst = l.turn.after
	}
	if !confirmed(*change) {
		return
	}
	// What works now was not the cause of an earlier halt, or has been made to work.
	for i, h := range proof.Halts {
		if h.Config != change.Config {
			proof.Halts[i].ChangeIDs = without(h.ChangeIDs, change.IDs)
		}
	}
}

func (l *scheduler) changeStage() mcfgv1.ChangeStage {
	change := l.pool.Canary.Change
	progress := l.progress()
	switch {
	case l.pool.Canary.HaltOf(change.Config) != nil:
		return mcfgv1.ChangePending
	case change.Stage == mcfgv1.ChangeFinished || l.finished:
		return mcfgv1.ChangeFinished
	case change.Stage == mcfgv1.ChangeConfirmed:
		return change.Stage
	case progress != "":
		return progress
	case !l.wantsCanary:
		return mcfgv1.ChangePending
	case l.turn.mayClaim:
		return mcfgv1.ChangeClaimed
	default:
		return mcfgv1.ChangeWaiting
	}
}

// progress returns the stage of the node that is furthest with the change, if any has started.
func (l *scheduler) progress() (stage mcfgv1.ChangeStage) {
	config := l.pool.Canary.Change.Config
	if l.confirmedOnNode(config) {
		return mcfgv1.ChangeConfirmed
	}
	for _, h := range l.holders {
		switch {
		case h.Membership != Member:
		case h.Desired == config && (h.onTrial() || (h.Current == config && l.isCanary(h.Node))):
			return mcfgv1.ChangeApplied
		case h.Current != config && (h.Desired == config || (h.aimed != nil && *h.aimed == config) || l.isCanary(h.Node)):
			stage = mcfgv1.ChangeStarted
		}
	}
	return stage
}

func (l *scheduler) confirmedOnNode(config string) bool {
	if l.pool.Target == "" || l.pool.NeedsCanaries() {
		return slices.ContainsFunc(l.pool.Canary.Canaries, func(c mcfgv1.Canary) bool { return c.Stage == mcfgv1.CanaryConfirmed })
	}
	return slices.ContainsFunc(l.idle, func(n Node) bool { return n.Current == config && n.Well() })
}

// changeDeadlines returns when the pool's turn may come with no event to say so.
func (p Pool) changeDeadlines() []time.Time {
	if p.Canary.Change.Stage != mcfgv1.ChangeWaiting {
		return nil
	}
	times := []time.Time{p.Canary.Change.Since.Add(controlPlaneDelay)}
	for _, peer := range p.Peers {
		if peer.Canary.Change.Stage == mcfgv1.ChangeStarted {
			times = append(times, peer.Canary.Change.Since.Add(startTimeout))
		}
	}
	return times
}
