package budget

import (
	"slices"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/message"
)

// maxReason bounds what a halt quotes of a node's report.
const maxReason = 1000

func (l *ledger) halted() bool { return l.pool.Proof.HaltOf(l.pool.Target) != nil }

// liftHalt obeys a retry. Nodes go on reporting the rollbacks that it sets aside,
// so the ledger lists each until an order has put that news on the Node.
func (l *ledger) liftHalt() {
	proof := &l.pool.Proof
	var lifted string
	if i := slices.IndexFunc(proof.Halts, func(h mcfgv1.Halt) bool { return h.ID == l.pool.Retry }); i >= 0 && l.pool.Retry != "" {
		lifted = proof.Halts[i].Config
		proof.Halts = slices.Delete(proof.Halts, i, i+1)
	}
	var forgiven []string
	for _, n := range l.pool.Nodes {
		if n.Shuns(n.Rollback.Config) && (n.Rollback.Config == lifted || l.pool.forgiven(n)) && len(forgiven) < MaxSlots {
			forgiven = append(forgiven, n.Rollback.ID)
		}
	}
	proof.Forgiven = forgiven
}

func (p Pool) forgiven(n Node) bool { return slices.Contains(p.Proof.Forgiven, n.Rollback.ID) }

// noteRollbacks halts the target if a node has undone it. A report about any
// other config says nothing of this one.
func (l *ledger) noteRollbacks() {
	for _, n := range l.pool.Nodes {
		if n.Shuns(l.pool.Target) && !n.Excluded && !l.pool.forgiven(n) {
			l.halt(mcfgv1.Halt{ID: n.Rollback.ID, Node: n.Name, Reason: n.Rollback.Reason, LastGood: n.Current})
			return
		}
	}
}

// halt stops the target, and voids what spoke for it. The record outlasts a
// revert, so that the same config cannot break a second node by coming back.
func (l *ledger) halt(h mcfgv1.Halt) {
	if l.halted() {
		return
	}
	proof := &l.pool.Proof
	h.Config, h.Since, h.Reason = l.pool.Target, l.now, message.Clip(h.Reason, maxReason)
	proof.Halts = remember(proof.Halts, h)
	proof.Proved = slices.DeleteFunc(proof.Proved, func(config string) bool { return config == h.Config })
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
	age := slices.Index(p.Proof.Proved, n.Current)
	switch {
	case n.Current == p.Target:
		return n.Desired != p.Target // It has rolled back, and so has the pool.
	case age >= 0 && slices.Index(p.Proof.Proved, p.Target) > age:
		return true // The pool is going back.
	case p.Settled != "":
		return n.Current != p.Settled
	default:
		return age < 0
	}
}
