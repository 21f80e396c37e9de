// Package status says how a rollout is doing: where each node and pool is, what it waits
// for, and how long it will take. MachineConfigNodes and `machinist status` report this.
//
// What it says of a waiting node rests on nothing that changes with each wave, or
// a rollout would rewrite every report as often.
package status

import (
	"cmp"
	"slices"
	"strings"
	"time"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/kube/message"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// maxMessage is the length to which a daemon cuts its reason.
const maxMessage = 2000

// Facts are what is known of a node.
type Facts struct {
	Node protocol.Node
	// Pool is the node's pool, or nil. Rivals are the custom pools that contest it.
	Pool   *mcfgv1.MachineConfigPool
	Rivals []string
	// Next is the pool that selects the node, if the node may not join it yet.
	Next string
}

// Insight is a node's place in a rollout.
type Insight struct {
	// Phase is empty for an idle node in no pool.
	Phase      mcfgv1.NodePhase
	Assessment mcfgv1.Assessment
	// Message is empty if there is nothing to add to the phase.
	Message string
}

// Of assesses a node.
func Of(f Facts) Insight {
	phase, text := f.phase()
	in := Insight{Phase: phase, Assessment: mcfgv1.AssessmentOutdated, Message: text}
	out := f.unavailable(in)
	switch {
	case f.Node.Excluded, f.Pool == nil && !f.Node.Failed() && !in.UnderWay():
		in.Assessment = mcfgv1.AssessmentExcluded
	case f.Node.Failed():
		in.Assessment, in.Message = mcfgv1.AssessmentDegraded, cmp.Or(f.Node.Reason, text)
	case in.UnderWay():
		in.Assessment = mcfgv1.AssessmentProgressing
	case out != "":
		in.Assessment, in.Message = mcfgv1.AssessmentUnavailable, out
	case phase == mcfgv1.NodePhaseRolledBack:
		in.Assessment = mcfgv1.AssessmentDegraded
	case phase == mcfgv1.NodePhasePaused:
		in.Assessment = mcfgv1.AssessmentExcluded
	case phase == mcfgv1.NodePhaseUpdated:
		in.Assessment = mcfgv1.AssessmentCompleted
	}
	in.Message = message.Clip(in.Message, maxMessage)
	return in
}

// UnderWay reports whether the node has started, and has not finished.
func (in Insight) UnderWay() bool {
	return slices.Contains([]mcfgv1.NodePhase{
		mcfgv1.NodePhaseDraining, mcfgv1.NodePhaseUpdating, mcfgv1.NodePhaseRebooting, mcfgv1.NodePhaseConfirming,
	}, in.Phase)
}

// Slot returns the node's slot in its pool, or nil.
func (f Facts) Slot() *mcfgv1.Slot {
	if f.Pool == nil {
		return nil
	}
	slots := f.Pool.Status.Slots
	if i := slices.IndexFunc(slots, func(s mcfgv1.Slot) bool { return s.Node == f.Node.Name && s.NodeUID == f.Node.UID }); i >= 0 {
		return &slots[i]
	}
	return nil
}

// remaining returns how long the node's update should still take, if it is making
// headway and its pool has timed one of the kind.
func (f Facts) remaining(now time.Time) (left time.Duration, known bool) {
	slot, n := f.Slot(), f.Node
	if slot == nil || slot.Maintenance != nil || n.DrainBlocked != "" || Of(f).Assessment != mcfgv1.AssessmentProgressing {
		return 0, false
	}
	drained := n.Drain.IsDrain() || n.MarkedByDrain()
	if !drained && !n.Begun() {
		return 0, false // The daemon has yet to say what the change costs.
	}
	took, measured := TypicalDuration(f.Pool.Status.Pace, drained)
	left = slot.Since.Add(took).Sub(now).Round(time.Second)
	return max(left, 0), measured && left > 0
}

func (f Facts) target() string { return f.Pool.Spec.Configuration.Name }

func (f Facts) phase() (mcfgv1.NodePhase, string) {
	// A node that loses its pool finishes what it has begun.
	if phase, text := f.activity(); phase != "" && !f.Node.Excluded {
		return phase, text
	}
	switch {
	case f.Pool == nil && len(f.Rivals) > 0:
		return "", "Left alone, because several pools select it: " + message.List(f.Rivals, ", ")
	case f.Pool == nil && f.Next != "":
		return "", "Left alone, because its pool has been deleted; see the notices of pool " + f.Next
	case f.Pool == nil:
		return "", "Left alone, because it is in no pool"
	case f.Node.Excluded && f.atTarget():
		return mcfgv1.NodePhaseUpdated, "Left alone, because of its label " + machinistv1.ExcludeLabel
	case f.Node.Excluded:
		return mcfgv1.NodePhasePending, "Left alone, because of its label " + machinistv1.ExcludeLabel
	default:
		return f.rest()
	}
}

// Moved reports whether a node has gone on to another step of its work.
func Moved(before, after protocol.Node) bool {
	was, _ := Facts{Node: before}.activity()
	is, _ := Facts{Node: after}.activity()
	return was != is || before.Desired != after.Desired || before.Drain != after.Drain || before.LastDrain != after.LastDrain
}

// activity returns the phase of a node that is at work, or none. Where a daemon
// reports no phases, upstream's annotations have to do.
func (f Facts) activity() (mcfgv1.NodePhase, string) {
	n := f.Node
	switch {
	case n.Phase == machinistv1.PhaseConfirming:
		return mcfgv1.NodePhaseConfirming, n.Unconfirmed
	case n.Phase == machinistv1.PhaseRebooting, n.Phase == "" && n.Restarting:
		return mcfgv1.NodePhaseRebooting, ""
	case n.Phase == machinistv1.PhaseApplying:
		return mcfgv1.NodePhaseUpdating, ""
	case n.HeldBy != "" && n.DrainedForMaintenance():
		return mcfgv1.NodePhaseMaintenance, ""
	case n.Maintenance != "" && !n.DrainedForMaintenance():
		return mcfgv1.NodePhaseDraining, cmp.Or(drainDetail(n), "For a NodeMaintenance")
	case n.Drain.IsDrain() && !n.Drained() && !n.MarkedByDrain():
		// The daemon asks at once; a window or the budget may keep the answer back.
		return mcfgv1.NodePhasePending, "Waits for leave to be drained"
	case n.Drain.IsDrain() && !n.Drained():
		return mcfgv1.NodePhaseDraining, drainDetail(n)
	case n.State == mcfgv1.NodeWorking, n.Drained(), n.RebootDue():
		return mcfgv1.NodePhaseUpdating, ""
	default:
		return "", ""
	}
}

// drainDetail names all that a drain waits for.
func drainDetail(n protocol.Node) string {
	switch {
	case n.DrainBlocked != "" && n.DrainWaiting != "":
		return "Blocked by " + n.DrainBlocked + "; also waits for " + n.DrainWaiting
	case n.DrainBlocked != "":
		return "Blocked by " + n.DrainBlocked
	case n.DrainWaiting != "":
		return "Waits for " + n.DrainWaiting
	default:
		return ""
	}
}

// rest returns the phase of a node whose daemon is idle.
func (f Facts) rest() (mcfgv1.NodePhase, string) {
	n := f.Node
	switch {
	case n.HasRolledBack(f.target()):
		return mcfgv1.NodePhaseRolledBack, n.Rollback.Reason
	case f.atTarget():
		return mcfgv1.NodePhaseUpdated, ""
	case n.MidUpdate() && !n.Failed():
		return mcfgv1.NodePhasePending, "Has been told to start; its daemon is downloading, or has not answered"
	case f.Pool.Spec.Paused:
		return mcfgv1.NodePhasePaused, ""
	default:
		return mcfgv1.NodePhasePending, f.obstacle()
	}
}

// atTarget holds for a drifted node too: it has reached the target, and is Degraded there.
func (f Facts) atTarget() bool {
	n := f.Node
	return n.Current != "" && n.Current == f.target() && n.Desired == n.Current && !n.Awaiting() && n.State != mcfgv1.NodeWorking && f.Next == ""
}

// obstacle says what a pending node waits for, if that is more than its turn.
func (f Facts) obstacle() string {
	n, status := f.Node, f.Pool.Status
	switch {
	case f.target() == "":
		return "The pool has no target yet"
	case n.Removing:
		return "Is being removed from the cluster"
	case f.Next != "":
		return "Waits for its turn to move to pool " + f.Next
	case n.Declined() && n.Phase == machinistv1.PhaseAwaitingConfigs:
		return "The target lacks things that a pool which no longer exists put on the node"
	case status.Canary.HaltOf(f.target()) != nil:
		return "The rollout is halted by a rollback on " + status.Canary.HaltOf(f.target()).Node
	case n.Deferred.Config == f.target() && n.Deferred.Cause != "":
		return "Its last drain was called off: " + n.Deferred.Cause
	default:
		return ""
	}
}

// unavailable lists why a node is out, unless that is for its update.
func (f Facts) unavailable(in Insight) string {
	n := f.Node
	if in.UnderWay() {
		return ""
	}
	var causes []string
	if !n.Healthy() {
		causes = append(causes, "Not healthy: "+n.BadCondition)
	}
	switch request, _, _ := strings.Cut(n.HeldBy, "/"); {
	case in.Phase == mcfgv1.NodePhaseMaintenance:
		causes = append(causes, "Lent to NodeMaintenance "+request)
	case n.Cordoned && !n.OwnCordon:
		causes = append(causes, "Cordoned by someone else")
	case n.Cordoned:
		causes = append(causes, "Still cordoned")
	}
	if !n.Announced() {
		causes = append(causes, "No daemon has announced itself")
	}
	return strings.Join(causes, " | ")
}

// Compare orders insights with the most pressing first.
func Compare(a, b Insight) int {
	assessments := []mcfgv1.Assessment{
		mcfgv1.AssessmentDegraded, mcfgv1.AssessmentUnavailable, mcfgv1.AssessmentProgressing,
		mcfgv1.AssessmentExcluded, mcfgv1.AssessmentOutdated, mcfgv1.AssessmentCompleted,
	}
	phases := []mcfgv1.NodePhase{
		mcfgv1.NodePhaseRolledBack, mcfgv1.NodePhaseDraining, mcfgv1.NodePhaseUpdating, mcfgv1.NodePhaseRebooting,
		mcfgv1.NodePhaseConfirming, mcfgv1.NodePhaseMaintenance, mcfgv1.NodePhasePaused, mcfgv1.NodePhasePending, mcfgv1.NodePhaseUpdated,
	}
	return cmp.Or(
		slices.Index(assessments, a.Assessment)-slices.Index(assessments, b.Assessment),
		slices.Index(phases, a.Phase)-slices.Index(phases, b.Phase),
	)
}
