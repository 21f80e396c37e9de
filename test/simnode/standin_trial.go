package simnode

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// Annotations with which a test steers a stand-in that has Trials set.
const (
	// StopAt makes it stop in the Phase that the annotation names.
	StopAt = "test.machinist.dev/stop-at"
	// RollBack makes it roll back the configs that the annotation lists.
	RollBack = "test.machinist.dev/roll-back"
	// Match makes it find that the host matches the config that the annotation names.
	Match = "test.machinist.dev/match"
)

// RollbackReason is why a stand-in rolls back.
const RollbackReason = "the stand-in was told to roll this config back"

// trial is a node that goes through the phases of an update with a reboot.
type trial struct {
	// Node is as it was read, and next is the report to write.
	protocol.Node
	next  *protocol.Report
	notes map[string]string
}

func stepTrial(node *corev1.Node, matches bool) {
	protocol.EditReport(node, func(next *protocol.Report) {
		trial{protocol.Of(node), next, node.Annotations}.step(string(node.UID)+"-"+node.ResourceVersion, matches)
	})
}

func (t trial) step(id string, matches bool) {
	matches = matches || t.notes[Match] == t.Desired
	switch {
	case !t.Announced():
		t.next.State = mcfgv1.NodeDone
	case t.Answered() && t.Phase != "" && t.notes[StopAt] == string(t.Phase):
	case !t.MidUpdate() || (t.HeldBy != "" && !t.Begun()):
	case t.RebootDue() && (t.Desired == t.Current || matches || t.HasRolledBack(t.Desired)):
		t.reboot()
	case t.HasRolledBack(t.Desired):
		t.decline()
	case t.Desired == t.Current || matches:
		t.next.Outcome = machinistv1.OutcomeMatched
		t.conclude()
	case t.Answered() && t.Phase == machinistv1.PhaseUncordoning:
		t.conclude()
	case !t.Drained():
		t.enter(machinistv1.PhaseDraining)
		t.next.Drain = protocol.Drain(t.Desired)
	default:
		t.try(id)
	}
}

func (t trial) try(id string) {
	switch {
	case !t.Answered() || t.Phase == machinistv1.PhaseDraining:
		t.enter(machinistv1.PhaseApplying)
	case t.Phase == machinistv1.PhaseApplying:
		t.enter(machinistv1.PhaseRebooting)
	case t.Phase == machinistv1.PhaseRebooting:
		boot(t.notes)
		t.enter(machinistv1.PhaseConfirming)
	case slices.Contains(strings.Fields(t.notes[RollBack]), t.Desired):
		t.next.Rollback = protocol.Redacted(machinistv1.Rollback{ID: id, Config: t.Desired, Reason: RollbackReason})
		t.next.Outcome = machinistv1.OutcomeRolledBack
		t.degrade(machinistv1.PhaseConfirming)
	case t.Healthy():
		t.next.Outcome = machinistv1.OutcomeApplied
		t.rebooted()
		t.conclude()
	}
}

// reboot carries out a requested reboot that no change brings along.
func (t trial) reboot() {
	switch {
	case !t.Drained():
		t.enter(machinistv1.PhaseDraining)
		t.next.Drain = protocol.Drain(t.Desired)
	case !t.Begun():
		t.enter(machinistv1.PhaseRebooting)
	case t.Phase == machinistv1.PhaseRebooting:
		boot(t.notes)
		t.enter(machinistv1.PhaseConfirming)
	case t.Healthy():
		t.rebooted()
	}
}

func (t trial) rebooted() {
	if t.RebootDue() {
		t.next.Rebooted = t.Reboot
	}
}

func (t trial) decline() {
	switch {
	case !t.Healthy():
		t.degrade(machinistv1.PhaseConfirming)
	case !t.Released():
		t.degrade(machinistv1.PhaseUncordoning)
		t.next.Drain = protocol.Uncordon(t.Current)
	default:
		t.degrade(machinistv1.PhaseRolledBack)
	}
}

func (t trial) conclude() {
	if !t.Released() {
		t.enter(machinistv1.PhaseUncordoning)
		t.next.Drain = protocol.Uncordon(t.Desired)
		return
	}
	t.enter("")
	t.next.State, t.next.Current = mcfgv1.NodeDone, t.Desired
	if t.Desired != t.Current {
		t.next.Rollback = protocol.Rollback{}
	}
}

func (t trial) enter(phase machinistv1.Phase) {
	t.next.State, t.next.Reason = mcfgv1.NodeWorking, ""
	t.next.Phase, t.next.Attempt = phase, t.OrderID()
}

func (t trial) degrade(phase machinistv1.Phase) {
	t.enter(phase)
	t.next.State = mcfgv1.NodeDegraded
	t.next.Reason = "rolled back " + t.Desired + ": " + RollbackReason
}
