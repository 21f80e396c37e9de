package status

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/kube/message"
	"github.com/machinist-dev/machinist/internal/protocol"
)

const asExpected = "AsExpected"

func (f Facts) conditions(in Insight, before []metav1.Condition, now metav1.Time) []metav1.Condition {
	conditions := slices.Clone(before)
	for _, c := range slices.Concat(f.summary(in), f.steps(in, before)) {
		c.LastTransitionTime = now.Rfc3339Copy()
		meta.SetStatusCondition(&conditions, c)
	}
	return conditions
}

func (f Facts) summary(in Insight) []metav1.Condition {
	phase := cmp.Or(string(in.Phase), "NoPool")
	updating := condition(mcfgv1.NodeConditionUpdating, in.UnderWay(), phase, "")
	if in.Phase == mcfgv1.NodePhaseUpdated {
		updating.Reason = string(mcfgv1.AssessmentCompleted)
	}
	available := condition(mcfgv1.NodeConditionAvailable, true, asExpected, "")
	if out := f.unavailable(in); out != "" {
		available = condition(mcfgv1.NodeConditionAvailable, false, string(mcfgv1.AssessmentUnavailable), message.Clip(out, maxMessage))
	}
	degraded := condition(mcfgv1.NodeConditionDegraded, false, asExpected, "")
	if in.Assessment == mcfgv1.AssessmentDegraded {
		degraded = condition(mcfgv1.NodeConditionDegraded, true, f.failure(in), in.Message)
	}
	nodeDegraded := degraded
	nodeDegraded.Type = mcfgv1.NodeConditionNodeDegraded
	updated := condition(mcfgv1.NodeConditionUpdated, in.Phase == mcfgv1.NodePhaseUpdated && !f.Node.Failed(), phase, "")
	return []metav1.Condition{updated, updating, available, degraded, nodeDegraded}
}

// failure names the way in which a degraded node has failed.
func (f Facts) failure(in Insight) string {
	switch {
	case in.Phase == mcfgv1.NodePhaseRolledBack, f.Node.HasRolledBack(f.Node.Desired):
		return string(mcfgv1.NodePhaseRolledBack)
	case f.Node.Drift != "":
		return "Drifted"
	default:
		return string(f.Node.State)
	}
}

func condition(name string, holds bool, reason, text string) metav1.Condition {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	return metav1.Condition{Type: name, Status: status, Reason: reason, Message: text}
}

// stage is how far an update has come.
type stage int

const (
	idle stage = iota
	preparing
	draining
	applying
	activating
	confirming
	uncordoning
)

func stageOf(n protocol.Node, in Insight) stage {
	switch {
	case !n.MidUpdate() || !in.UnderWay():
		return idle
	case in.Phase == mcfgv1.NodePhaseDraining:
		return draining
	case in.Phase == mcfgv1.NodePhaseRebooting:
		return activating
	case in.Phase == mcfgv1.NodePhaseConfirming:
		return confirming
	case n.Phase == machinistv1.PhaseUncordoning, !n.Drain.IsDrain() && n.Drain != n.LastDrain:
		return uncordoning
	case n.Phase == machinistv1.PhaseApplying, n.Drained():
		return applying
	default:
		return preparing
	}
}

// steps returns upstream's account of an update. A step that this update does not
// need stays False.
func (f Facts) steps(in Insight, before []metav1.Condition) []metav1.Condition {
	n := f.Node
	at := stageOf(n, in)
	step := func(name string, first, last stage, needed bool) metav1.Condition {
		switch {
		case !needed || at < first:
			return condition(name, false, "NotYetOccurred", "")
		case at > last:
			return condition(name, true, name, "")
		default:
			return metav1.Condition{Type: name, Status: metav1.ConditionUnknown, Reason: name}
		}
	}
	drains := n.Drain.IsDrain() || n.MarkedByDrain() || at == uncordoning
	// Once a reboot is over, only the last report tells of it.
	was := meta.FindStatusCondition(before, mcfgv1.StepRebootedNode)
	reboots := at == activating || (was != nil && was.Status != metav1.ConditionFalse)
	return []metav1.Condition{
		step(mcfgv1.StepUpdatePrepared, preparing, preparing, true),
		step(mcfgv1.StepUpdateExecuted, draining, applying, true),
		// The first pass of a drain begins with the cordon.
		step(mcfgv1.StepCordoned, draining, preparing, drains),
		step(mcfgv1.StepDrained, draining, draining, drains),
		step(mcfgv1.StepAppliedFilesAndOS, applying, applying, n.Desired != n.Current || !n.RebootDue()),
		step(mcfgv1.StepUpdatePostActionComplete, activating, activating, !reboots),
		step(mcfgv1.StepRebootedNode, activating, activating, reboots),
		step(mcfgv1.StepResumed, confirming, confirming, true),
		step(mcfgv1.StepUpdateComplete, uncordoning, uncordoning, true),
		step(mcfgv1.StepUncordoned, uncordoning, uncordoning, drains),
	}
}
