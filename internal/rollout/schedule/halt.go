package schedule

import (
	"slices"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

// maxReason bounds what a halt quotes of a node's report.
const maxReason = 1000

func (l *scheduler) halted() bool { return l.pool.Canary.HaltOf(l.pool.Target) != nil }

// liftHalt obeys a retry. Nodes go on reporting the rollbacks that it sets aside,
// so the ledger lists each until an order has put that news on the Node.
func (l *scheduler) liftHalt() {
	proof := &l.pool.Canary
	var lifted string
	if i := slices.IndexFunc(proof.Halts, func(h mcfgv1.Halt) bool { return h.ID == l.pool.Retry }); i >= 0 && l.pool.Retry != "" {
		lifted = proof.Halts[i].Config
		proof.Halts = slices.Delete(proof.Halts, i, i+1)
	}
	var forgiven []string
	for _, n := range l.pool.Nodes {
		if n.HasRolledBack(n.Rollback.Config) && (n.Rollback.Config == lifted || l.pool.forgiven(n)) && len(forgiven) < MaxSlots {
			forgiven = append(forgiven, n.Rollback.ID)
		}
	}
	proof.RetryApproved = forgiven
}

func (p Pool) forgiven(n Node) bool { return slices.Contains(p.Canary.RetryApproved, n.Rollback.ID) }

// noteRollbacks halts the target if a node has undone it. A report about any
// other config says nothing of this one.
func (l *scheduler) noteRollbacks() {
	for _, n := range l.pool.Nodes {
		if n.HasRolledBack(l.pool.Target) && !n.Excluded && !l.pool.forgiven(n) {
			l.halt(mcfgv1.Halt{Config: l.pool.Target, ID: n.Rollback.ID, Node: n.Name, Reason: n.Rollback.Reason, LastGood: n.Current})
			return
		}
	}
}

// onTrial reports whether the node has changed its host for another config, and has yet to confirm it.
func (n Node) onTrial() bool {
	return n.Desired != n.Current && (n.Activating() || n.Begun()) && !n.HasRolledBack(n.Desired)
}

// watchTrial records that a holder has turned unhealthy in its trial. Node repair
// often deletes such a node before its guard can report a rollback.
func (h *holder) watchTrial() {
	switch trial := h.slot.UnhealthyTrial; {
	case h.Healthy() || h.Excluded || (trial != nil && trial.Config == h.Current):
		h.slot.UnhealthyTrial = nil
	case trial == nil && h.Membership == Member && h.onTrial() && !h.Removing && !h.slot.Unbudgeted:
		h.slot.UnhealthyTrial = &mcfgv1.Trial{Config: h.Desired, LastGood: h.Current}
	}
}

// noteDeletions halts the configs whose nodes were deleted while unhealthy in their trial.
func (l *scheduler) noteDeletions() {
	for _, slot := range l.lostOnTrial {
		l.halt(mcfgv1.Halt{
			Config: slot.UnhealthyTrial.Config, LastGood: slot.UnhealthyTrial.LastGood, ID: string(slot.NodeUID), Node: slot.Node,
			Reason: "the node turned unhealthy in its trial, and was then deleted",
		})
	}
}

// dropInheritedHalt removes the halt that came from another pool, and returns it if it is the target's.
func (l *scheduler) dropInheritedHalt() (last *mcfgv1.Halt) {
	proof := &l.pool.Canary
	if h := proof.HaltOf(l.pool.Target); h != nil && h.Pool != "" {
		last = h.DeepCopy()
	}
	proof.Halts = slices.DeleteFunc(proof.Halts, func(h mcfgv1.Halt) bool { return h.Pool != "" })
	return last
}

// halt stops a config, and voids what spoke for it. The record outlasts a
// revert, so that the same config cannot break a second node by coming back.
func (l *scheduler) halt(h mcfgv1.Halt) {
	proof := &l.pool.Canary
	if old := proof.HaltOf(h.Config); old != nil && old.Pool == "" {
		return
	}
	proof.Halts = slices.DeleteFunc(proof.Halts, func(old mcfgv1.Halt) bool { return old.Config == h.Config })
	h.Since, h.Reason = l.now, message.Clip(h.Reason, maxReason)
	proof.Halts = remember(proof.Halts, h)
	proof.Verified = slices.DeleteFunc(proof.Verified, func(config string) bool { return config == h.Config })
}

// remembered is how many proved targets, and how many halted ones, a pool keeps.
const remembered = 10

func remember[T any](list []T, newest T) []T {
	return append([]T{newest}, list[:min(len(list), remembered-1)]...)
}

// rescues reports whether an unhealthy node may owe its state to a config that
// the pool has given up. Any other is left alone: it could confirm no trial, and
// its rollback would halt a good target.
func (p Pool) rescues(n Node) bool {
	if n.Healthy() || n.Cordoned || n.Current == "" {
		return false
	}
	age := slices.Index(p.Canary.Verified, n.Current)
	switch {
	case n.Current == p.Target:
		return n.Desired != p.Target // It has rolled back, and so has the pool.
	case age >= 0 && slices.Index(p.Canary.Verified, p.Target) > age:
		return true // The pool is going back.
	case age >= 0 && slices.Contains(p.Canary.Superseded, p.Target) && !slices.Contains(p.Canary.Superseded, n.Current):
		return true // It is going back on a revert.
	case p.LastCompleted != "":
		return n.Current != p.LastCompleted
	default:
		return age < 0
	}
}
