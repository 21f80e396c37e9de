package status

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/meta"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
)

// Event is a line in the story of a node's update. The drain tells its own part.
type Event struct {
	Warning      bool
	Reason, Note string
}

// Story returns what has happened between two reports on the node. A first report
// follows nothing, so starting to report on a cluster fills no event log.
func (f Facts) Story(before, after mcfgv1.MachineConfigNodeStatus) []Event {
	if before.ObservedGeneration == 0 {
		return nil
	}
	var story []Event
	say := func(reason, note string) { story = append(story, Event{Reason: reason, Note: note}) }
	n := f.Node
	wasGoing := (Insight{Phase: before.Phase}).UnderWay() && before.ConfigVersion.Desired == after.ConfigVersion.Desired
	if (Insight{Phase: after.Phase}).UnderWay() && !wasGoing && n.Desired != n.Current && !n.Failed() {
		say("UpdateStarted", "Updating from "+cmp.Or(n.Current, "no config")+" to "+n.Desired)
	}
	switch {
	case before.Phase == after.Phase:
	case after.Phase == mcfgv1.NodePhaseRebooting && n.HasRolledBack(n.Desired):
		say("Rebooting", "Rebooting back into "+cmp.Or(n.Current, "no config"))
	case after.Phase == mcfgv1.NodePhaseRebooting:
		say("Rebooting", "Rebooting into "+n.Desired)
	case after.Phase == mcfgv1.NodePhaseConfirming && !n.Failed():
		say("Confirming", "Waiting for proof that the node is healthy at "+n.Desired)
	}
	// An update that was over before any report showed it has no story.
	if (Insight{Phase: before.Phase}).UnderWay() && before.ConfigVersion.Current != after.ConfigVersion.Current && n.Current != "" && n.Outcome != machinistv1.OutcomeMatched {
		say("Updated", "Reached "+n.Current)
	}

	was := meta.FindStatusCondition(before.Conditions, mcfgv1.NodeConditionDegraded)
	is := meta.FindStatusCondition(after.Conditions, mcfgv1.NodeConditionDegraded)
	if after.Assessment == mcfgv1.AssessmentDegraded && (was == nil || was.Reason != is.Reason) {
		story = append(story, Event{Warning: true, Reason: is.Reason, Note: is.Message})
	}
	return story
}
