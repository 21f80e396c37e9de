package status

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/kube/message"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/internal/rollout/schedule"
)

// maxRequestQuote bounds what a request's status quotes from its node.
const maxRequestQuote = 1000

// RequestFacts is what a request's status is derived from.
type RequestFacts struct {
	schedule.Request
	// State is the request's Node, or nil if there is none.
	State *protocol.Node
	// Pool is the node's pool, or else one that has a slot for it, or else nil.
	Pool *mcfgv1.MachineConfigPool
	// NoPool says that the node is in no pool.
	NoPool bool
	// Ahead is how many earlier requests wait for the same pool.
	Ahead int
}

// RequestProgress is how far a request is, and what it waits for.
type RequestProgress struct {
	Phase           machinistv1.MaintenancePhase
	Reason, Message string
}

// Progress derives the status of a request that is not over. Ready and Completed
// rest on the Node, so neither a reboot by the requester nor the loss of the pool
// takes them back.
func (s RequestFacts) Progress() RequestProgress {
	if s.State == nil {
		return pending("NodeNotFound", "There is no Node %s. The request waits for one; delete it if none will come.", s.Node)
	}
	n, slot := *s.State, s.slot()
	switch {
	case s.Rebooted(n) && !s.finishing(slot):
		return RequestProgress{machinistv1.MaintenanceCompleted, "Rebooted", "The node has rebooted. The request holds nothing, and can be deleted."}
	case s.Rebooted(n):
		return RequestProgress{machinistv1.MaintenanceRebooting, "Uncordoning", "The node has rebooted, and is being given back."}
	case s.Holds(n) && n.DrainedForMaintenance():
		return RequestProgress{machinistv1.MaintenanceReady, "Drained", "The node is drained and yours. Delete the request to give it back."}
	case n.Excluded:
		return pending("NodeExcluded", "Node %s is left alone until its label %s is removed.", s.Node, machinistv1.ExcludeLabel)
	case s.RebootOrdered(n) && n.Begun():
		return RequestProgress{machinistv1.MaintenanceRebooting, "Rebooting", "The node reboots, and has to come back healthy." + failure(n)}
	case s.RebootOrdered(n) && n.DrainedForMaintenance():
		return RequestProgress{machinistv1.MaintenanceReady, "Drained", "The node is drained, and its daemon has been told to reboot it." + failure(n)}
	case s.InProgress(n), slot != nil && slot.Maintenance != nil && slot.Maintenance.Serving.UID == s.UID:
		return s.draining(slot)
	default:
		return s.waiting(slot)
	}
}

func (s RequestFacts) slot() *mcfgv1.Slot {
	if s.Pool == nil {
		return nil
	}
	return s.Pool.Status.SlotOf(s.Node, s.State.UID)
}

// finishing reports whether a slot or a cordon is still there for a request that has
// had its reboot, and not for other work.
func (s RequestFacts) finishing(slot *mcfgv1.Slot) bool {
	n := *s.State
	switch {
	case n.Excluded:
		return false
	case slot == nil:
		return n.Maintenance != "" && n.HeldBy == "" || n.OwnCordon && !n.Drain.IsDrain() && n.Maintenance == ""
	case slot.Maintenance == nil:
		return n.State == mcfgv1.NodeWorking && !n.Drain.IsDrain()
	default:
		next := schedule.Request{RequestReference: slot.Maintenance.Serving, Reboot: true}
		return next.UID == "" || next.Rebooted(n)
	}
}

func (s RequestFacts) draining(slot *mcfgv1.Slot) RequestProgress {
	n := *s.State
	say := func(reason, text string) RequestProgress {
		return RequestProgress{machinistv1.MaintenanceDraining, reason, text}
	}
	// Nobody keeps the blockers of a suspended drain up to date.
	suspended := slot != nil && n.Maintenance != "" && !schedule.MayDrain([]mcfgv1.Slot{*slot}, n)
	switch {
	case n.DrainBlocked != "" && !suspended:
		return say("DrainBlocked", "The drain is held up: "+message.Clip(n.DrainBlocked, maxRequestQuote)+".")
	case !s.InProgress(n) && (n.MidUpdate() || n.Begun()):
		return say("NodeUpdating", "The node first finishes its update."+failure(n))
	case suspended:
		return say("WaitingForBudget", "Other nodes of pool "+s.Pool.Name+" have gone out, and the drain waits until they are back.")
	default:
		return say("Draining", "The node is being drained.")
	}
}

// named is how many of the requests that wait for a pool are told who has its slots.
// Telling all would rewrite every one of them at each admission.
const named = 10

func (s RequestFacts) waiting(slot *mcfgv1.Slot) RequestProgress {
	if s.Pool == nil || s.NoPool {
		return pending("NodeInNoPool", "Node %s is in no MachineConfigPool, or two custom pools select it. Change its labels, or a nodeSelector.", s.Node)
	}
	pool := s.Pool.Name
	if s.Reboot && !s.State.Announced() {
		return pending("NoDaemon", "No daemon has announced itself on node %s. Check the pods of DaemonSet machinist-daemon.", s.Node)
	}
	if p, held := s.heldBack(); held {
		return p
	}
	var holders []string
	for _, other := range s.Pool.Status.Slots {
		holders = append(holders, other.Node)
		if m := other.Maintenance; m != nil && m.HoldsPool.UID != "" {
			return pending("PoolHeld", "Pool %s is held by NodeMaintenance %s.", pool, DescribeRequest(m.HoldsPool))
		}
	}
	switch {
	case slot != nil && slot.Maintenance != nil && slot.Maintenance.Serving.UID != "":
		return pending("NodeInUse", "The node first serves NodeMaintenance %s.", DescribeRequest(slot.Maintenance.Serving))
	case s.waitsForQuorum():
		return pending("WaitingForBudget", "%s", s.Pool.Status.Notice(mcfgv1.NoticeQuorumAtRisk).Message)
	case s.Ahead >= named:
		return pending("WaitingForBudget", "Earlier requests wait for the budget of pool %s, and go first.", pool)
	case s.HoldPool && len(holders) > 0:
		return pending("WaitingForPool", "To hold pool %s, the request waits for the work in flight on %s.", pool, message.List(holders, ", "))
	default:
		return pending("WaitingForBudget", "The request waits for its turn at the budget of pool %s (maxUnavailable).%s See the pool's status.notices.",
			pool, s.users(holders))
	}
}

func (s RequestFacts) waitsForQuorum() bool {
	notice := s.Pool.Status.Notice(mcfgv1.NoticeQuorumAtRisk)
	return notice != nil && slices.Contains(notice.Nodes, s.Node)
}

// heldBack says what keeps one of Machinist's own requests from even joining the line.
func (s RequestFacts) heldBack() (p RequestProgress, held bool) {
	n, opens := *s.State, s.Pool.Status.NextWindow
	switch {
	case !s.Automatic():
		return RequestProgress{}, false
	case s.Pool.Spec.Paused:
		return pending("PoolPaused", "Pool %s is paused. Set its spec.paused to false to go on.", s.Pool.Name), true
	case opens != nil:
		return pending("OutsideWindow", "The next window of pool %s opens at %s.", s.Pool.Name, opens.UTC().Format(time.RFC3339)), true
	case !n.Healthy() || (n.Cordoned && !n.OwnCordon):
		return pending("NodeNotReady", "The reboot waits until the node is healthy and uncordoned."), true
	default:
		return RequestProgress{}, false
	}
}

// users names the nodes that use the pool's budget.
func (s RequestFacts) users(holders []string) string {
	for _, notice := range s.Pool.Status.Notices {
		if notice.Reason == mcfgv1.NoticeNotReady || notice.Reason == mcfgv1.NoticeCordoned {
			holders = append(holders, notice.Nodes...)
		}
	}
	if len(holders) == 0 {
		return ""
	}
	slices.Sort(holders)
	return " Out now: " + message.List(slices.Compact(holders), ", ") + "."
}

// DescribeRequest names a request and its requester.
func DescribeRequest(r mcfgv1.RequestReference) string {
	return r.Name + " (requester: " + cmp.Or(message.Plain(r.Requester), "not given") + ")"
}

func pending(reason, format string, args ...any) RequestProgress {
	return RequestProgress{machinistv1.MaintenancePending, reason, fmt.Sprintf(format, args...)}
}

func failure(n protocol.Node) string {
	if !n.Failed() {
		return ""
	}
	return fmt.Sprintf(" The node is %s: %s", n.State, message.Clip(n.Reason, maxRequestQuote))
}
