package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/kube/message"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// Situation is what a request's status is derived from.
type Situation struct {
	Request
	// State is the request's Node, or nil if there is none.
	State *protocol.Node
	// Pool is the node's pool, or else one that has a slot for it, or else nil.
	Pool *mcfgv1.MachineConfigPool
	// Stray says that the node is in no pool.
	Stray bool
	// Ahead is how many earlier requests wait for the same pool.
	Ahead int
}

// Progress is how far a request is, and what it waits for.
type Progress struct {
	Phase           machinistv1.MaintenancePhase
	Reason, Message string
}

// Progress derives the status of a request that is not over. Ready and Completed
// rest on the Node, so neither a reboot by the requester nor the loss of the pool
// takes them back.
func (s Situation) Progress() Progress {
	if s.State == nil {
		return pending("NodeNotFound", "There is no Node %s. The request waits for one; delete it if none will come.", s.Node)
	}
	n, slot := *s.State, s.slot()
	switch {
	case s.served(n) && !s.finishing(slot):
		return Progress{machinistv1.MaintenanceCompleted, "Rebooted", "The node has rebooted. The request holds nothing, and can be deleted."}
	case s.served(n):
		return Progress{machinistv1.MaintenanceRebooting, "Uncordoning", "The node has rebooted, and is being given back."}
	case s.Lent(n) && n.DrainedForMaintenance():
		return Progress{machinistv1.MaintenanceReady, "Drained", "The node is drained and yours. Delete the request to give it back."}
	case n.Excluded:
		return pending("NodeExcluded", "Node %s is left alone until its label %s is removed.", s.Node, machinistv1.ExcludeLabel)
	case s.due(n) && n.Begun():
		return Progress{machinistv1.MaintenanceRebooting, "Rebooting", "The node reboots, and has to come back healthy." + failure(n)}
	case s.due(n) && n.DrainedForMaintenance():
		return Progress{machinistv1.MaintenanceReady, "Drained", "The node is drained, and its daemon has been told to reboot it." + failure(n)}
	case s.underWay(n), slot != nil && slot.Maintenance != nil && slot.Maintenance.Serving.UID == s.UID:
		return s.draining(slot)
	default:
		return s.waiting(slot)
	}
}

func (s Situation) slot() *mcfgv1.Slot {
	if s.Pool == nil {
		return nil
	}
	slots := s.Pool.Status.Slots
	if i := slices.IndexFunc(slots, func(slot mcfgv1.Slot) bool { return slot.Node == s.Node && slot.NodeUID == s.State.UID }); i >= 0 {
		return &slots[i]
	}
	return nil
}

// finishing reports whether a slot or a cordon is still there for a request that has
// had its reboot, and not for other work.
func (s Situation) finishing(slot *mcfgv1.Slot) bool {
	n := *s.State
	switch {
	case n.Excluded:
		return false
	case slot == nil:
		return n.Maintenance != "" && n.HeldBy == "" || n.OwnCordon && !n.Drain.IsDrain() && n.Maintenance == ""
	case slot.Maintenance == nil:
		return n.State == mcfgv1.NodeWorking && !n.Drain.IsDrain()
	default:
		next := Request{RequestReference: slot.Maintenance.Serving, Reboot: true}
		return next.UID == "" || next.served(n)
	}
}

func (s Situation) draining(slot *mcfgv1.Slot) Progress {
	n := *s.State
	say := func(reason, text string) Progress { return Progress{machinistv1.MaintenanceDraining, reason, text} }
	// Nobody keeps the blockers of a suspended drain up to date.
	suspended := slot != nil && n.Maintenance != "" && !MayDrain([]mcfgv1.Slot{*slot}, n)
	switch {
	case n.DrainBlocked != "" && !suspended:
		return say("DrainBlocked", "The drain is held up: "+message.Clip(n.DrainBlocked, maxReason)+".")
	case !s.underWay(n) && (n.MidUpdate() || n.Begun()):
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

func (s Situation) waiting(slot *mcfgv1.Slot) Progress {
	if s.Pool == nil || s.Stray {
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
			return pending("PoolHeld", "Pool %s is held by NodeMaintenance %s.", pool, Describe(m.HoldsPool))
		}
	}
	switch {
	case slot != nil && slot.Maintenance != nil && slot.Maintenance.Serving.UID != "":
		return pending("NodeInUse", "The node first serves NodeMaintenance %s.", Describe(slot.Maintenance.Serving))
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

func (s Situation) waitsForQuorum() bool {
	notice := s.Pool.Status.Notice(mcfgv1.NoticeQuorumAtRisk)
	return notice != nil && slices.Contains(notice.Nodes, s.Node)
}

// heldBack says what keeps one of Machinist's own requests from even joining the line.
func (s Situation) heldBack() (p Progress, held bool) {
	n, opens := *s.State, s.Pool.Status.NextWindow
	switch {
	case !s.Own():
		return Progress{}, false
	case s.Pool.Spec.Paused:
		return pending("PoolPaused", "Pool %s is paused. Set its spec.paused to false to go on.", s.Pool.Name), true
	case opens != nil:
		return pending("OutsideWindow", "The next window of pool %s opens at %s.", s.Pool.Name, opens.UTC().Format(time.RFC3339)), true
	case !n.Healthy() || (n.Cordoned && !n.OwnCordon):
		return pending("NodeNotReady", "The reboot waits until the node is healthy and uncordoned."), true
	default:
		return Progress{}, false
	}
}

// users names the nodes that use the pool's budget.
func (s Situation) users(holders []string) string {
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

// Describe names a request and its requester.
func Describe(r mcfgv1.RequestReference) string {
	return r.Name + " (requester: " + cmp.Or(message.Plain(r.Requester), "not given") + ")"
}

func pending(reason, format string, args ...any) Progress {
	return Progress{machinistv1.MaintenancePending, reason, fmt.Sprintf(format, args...)}
}

func failure(n protocol.Node) string {
	if !n.Failed() {
		return ""
	}
	return fmt.Sprintf(" The node is %s: %s", n.State, message.Clip(n.Reason, maxReason))
}
