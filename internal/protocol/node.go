// Package protocol is what manager and daemon tell each other through a Node, and the cordon,
// taint and other marks that they put on it.
// Both sides judge a node by the predicates here, so they cannot disagree on
// what "ready" or "in mid-update" means.
package protocol

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
)

// Node is all that a rollout needs to know of a Node. It is comparable, and
// leaves out heartbeats: two equal values call for the same decisions.
type Node struct {
	Name    string
	UID     types.UID
	Created time.Time
	Zone    string

	Excluded bool
	// Roles is zero for a node that runs neither etcd nor the control plane.
	Roles Roles
	// Removing says that the Node is being deleted, or that an autoscaler is removing it.
	Removing bool
	// Unconfigured says that the node has the taint machinistv1.UnconfiguredTaint.
	Unconfigured bool
	// Cordoned is anyone's cordon, and OwnCordon our mark on it.
	Cordoned, OwnCordon bool
	// Trouble is the first condition that makes the node unhealthy, or empty.
	Trouble string
	// KubeletReady says that the condition Ready is True, whatever the others are.
	KubeletReady bool

	// Written by the manager.
	Desired              string
	Admission, Withdrawn int64
	LastDrain            Request
	// DrainedFor is the last Admission under which the node was drained.
	DrainedFor int64
	// Draining is true from the first pass of a drain until its answer.
	Draining     bool
	DrainStarted time.Time
	DrainBlocked string
	DrainWaiting string
	// OutOfLoadBalancers says that a drain has labelled the node for load balancers to leave out.
	OutOfLoadBalancers bool
	// Deferred is zero unless the node was called back from its last update.
	Deferred Deferral
	// Retry is the ID of the last rollback that has been forgiven.
	Retry string
	// Maintenance identifies a stay in which the manager keeps the node drained, and
	// MaintenanceDrained the last for which it has been emptied.
	Maintenance, MaintenanceDrained string
	// Hold names the request that the node is lent to.
	Hold string
	// Reboot identifies the reboot that is asked for.
	Reboot string

	// Written by the daemon.
	Current string
	State   mcfgv1.NodeState
	Reason  string
	Drain   Request
	Phase   machinistv1.Phase
	Attempt string
	Drift   machinistv1.DriftAction
	Outcome machinistv1.Outcome
	// InPlace says that the repair for which the daemon wants a slot needs no drain.
	InPlace bool
	// Restarting says that the daemon has set a reboot going, for any purpose.
	Restarting bool
	// Rebooting says that a requested reboot has been set going, and is not over.
	Rebooting bool
	// Rebooted is the last Reboot that is over.
	Rebooted string
	// RebootRequired is the ID of the boot in which the host says that it needs another.
	RebootRequired string
	// OnTrial says that the host's guard may yet roll back, or reboot.
	OnTrial bool
	// Unconfirmed says what a trial still waits for.
	Unconfirmed string
	// Rollback is zero if the node reports none.
	Rollback Rollback
}

// Rollback is what a rollout needs of a machinistv1.Rollback.
type Rollback struct {
	ID, Config, Reason string
}

// Deferral is a machinistv1.Deferral that can be compared.
type Deferral struct {
	Config, Cause string
	Until         time.Time
}

// Of reads a Node.
func Of(node *corev1.Node) Node {
	notes := node.Annotations
	_, excluded := node.Labels[machinistv1.ExcludeLabel]
	_, ownCordon := notes[machinistv1.CordonedAnnotation]
	var drainStarted time.Time
	since, draining := notes[machinistv1.DrainStartedAnnotation]
	if draining {
		drainStarted, _ = time.Parse(time.RFC3339, since)
	}
	return Node{
		Name:         node.Name,
		UID:          node.UID,
		Created:      node.CreationTimestamp.UTC(),
		Zone:         node.Labels[corev1.LabelTopologyZone],
		Excluded:     excluded,
		Roles:        RolesOf(node.Labels),
		Removing:     node.DeletionTimestamp != nil || slices.ContainsFunc(node.Spec.Taints, isRemovalTaint),
		Unconfigured: slices.ContainsFunc(node.Spec.Taints, IsUnconfiguredTaint),
		Cordoned:     node.Spec.Unschedulable,
		OwnCordon:    ownCordon,
		Trouble:      trouble(node.Status.Conditions),
		KubeletReady: slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		}),
		Desired:      notes[mcfgv1.DesiredConfigAnnotation],
		Admission:    counter(notes[machinistv1.AdmissionAnnotation]),
		Withdrawn:    counter(notes[machinistv1.WithdrawnAnnotation]),
		LastDrain:    Request(notes[mcfgv1.LastAppliedDrainAnnotation]),
		DrainedFor:   counter(notes[machinistv1.DrainedForAnnotation]),
		Draining:     draining,
		DrainStarted: drainStarted.UTC(),
		Deferred:     deferral(notes[machinistv1.DeferredAnnotation]),
		DrainBlocked: notes[machinistv1.DrainBlockedAnnotation],
		DrainWaiting: notes[machinistv1.DrainWaitingAnnotation],
		Current:      notes[mcfgv1.CurrentConfigAnnotation],
		State:        mcfgv1.NodeState(notes[mcfgv1.StateAnnotation]),
		Reason:       notes[mcfgv1.ReasonAnnotation],
		Drain:        Request(notes[mcfgv1.DesiredDrainAnnotation]),
		Phase:        machinistv1.Phase(notes[machinistv1.PhaseAnnotation]),
		Attempt:      notes[machinistv1.AttemptAnnotation],
		Drift:        machinistv1.DriftAction(notes[machinistv1.DriftAnnotation]),
		Outcome:      machinistv1.Outcome(notes[machinistv1.OutcomeAnnotation]),
		InPlace:      notes[machinistv1.InPlaceAnnotation] != "",
		Restarting:   notes[mcfgv1.PostConfigActionAnnotation] == mcfgv1.PostConfigRebooting,
		OnTrial:      notes[machinistv1.TrialAnnotation] != "",
		Unconfirmed:  notes[machinistv1.UnconfirmedAnnotation],
		Rollback:     rollback(notes[machinistv1.RollbackAnnotation]),
		Retry:        notes[machinistv1.RetryAnnotation],

		OutOfLoadBalancers: notes[machinistv1.OutOfLoadBalancersAnnotation] != "",
		Maintenance:        notes[machinistv1.MaintenanceAnnotation],
		MaintenanceDrained: notes[machinistv1.MaintenanceDrainedAnnotation],
		Hold:               notes[machinistv1.HoldAnnotation],
		Reboot:             notes[machinistv1.RebootAnnotation],
		Rebooting:          notes[machinistv1.RebootingAnnotation] != "",
		Rebooted:           notes[machinistv1.RebootedAnnotation],
		RebootRequired:     notes[machinistv1.RebootRequiredAnnotation],
	}
}

// IsUnconfiguredTaint reports whether a taint keeps pods off a node until it is configured.
func IsUnconfiguredTaint(t corev1.Taint) bool {
	return t.Key == machinistv1.UnconfiguredTaint && t.Effect == corev1.TaintEffectNoSchedule
}

// isRemovalTaint leaves out cluster-autoscaler's DeletionCandidateOfClusterAutoscaler:
// a node can have that one for weeks, and stay.
func isRemovalTaint(t corev1.Taint) bool {
	return t.Key == "ToBeDeletedByClusterAutoscaler" || t.Key == "karpenter.sh/disrupted" || t.Key == "karpenter.sh/disruption"
}

// deferral reads a garbled record as none, which only brings the next try forward.
func deferral(text string) Deferral {
	if text == "" {
		return Deferral{}
	}
	var d machinistv1.Deferral
	if json.Unmarshal([]byte(text), &d) != nil {
		return Deferral{}
	}
	return Deferral{Config: d.Config, Cause: d.Cause, Until: d.Until.UTC()}
}

// maxRollbackID bounds what a node can have copied into its pool's status.
const maxRollbackID = 128

// rollback reads a garbled report as none. The daemon writes it again.
func rollback(text string) Rollback {
	if text == "" {
		return Rollback{}
	}
	var r machinistv1.Rollback
	if json.Unmarshal([]byte(text), &r) != nil || r.ID == "" || len(r.ID) > maxRollbackID || r.Config == "" {
		return Rollback{}
	}
	return Rollback{ID: r.ID, Config: r.Config, Reason: r.Reason}
}

// counter reads a garbled number as zero, which the next admission mends.
func counter(text string) int64 {
	n, err := strconv.ParseInt(cmp.Or(text, "0"), 10, 32)
	if err != nil {
		return 0
	}
	return max(n, 0)
}

func trouble(conditions []corev1.NodeCondition) string {
	for _, c := range conditions {
		good := corev1.ConditionFalse
		if c.Type == corev1.NodeReady {
			good = corev1.ConditionTrue
		} else if c.Type != corev1.NodeDiskPressure && c.Type != corev1.NodeNetworkUnavailable {
			continue
		}
		if c.Status != good {
			return string(c.Type) + "=" + string(c.Status)
		}
	}
	return ""
}

// Announced reports whether a daemon has ever run on the node.
func (n Node) Announced() bool { return n.State != "" }

// Blank reports whether the host has no config of ours and no trouble with one. A
// daemon whose host has any announces it as its currentConfig.
func (n Node) Blank() bool { return n.Current == "" && !n.Failed() && !n.Drain.IsDrain() }

// Newcomer reports whether the node has the unconfigured taint, and has never had an order.
func (n Node) Newcomer() bool { return n.Unconfigured && n.Admission == 0 }

// Healthy reports whether the node's conditions are good, cordoned or not.
func (n Node) Healthy() bool { return n.Trouble == "" }

// Down reports whether the node is unhealthy with more than DiskPressure or its pod network.
func (n Node) Down() bool { return !n.Healthy() && !n.KubeletReady }

// Ready reports whether the node can take pods.
func (n Node) Ready() bool { return n.Healthy() && !n.Cordoned }

// Failed reports whether the daemon has met an error.
func (n Node) Failed() bool {
	return n.State == mcfgv1.NodeDegraded || n.State == mcfgv1.NodeUnreconcilable
}

// Done reports whether the node has reached the config that it was given.
func (n Node) Done() bool {
	return n.State == mcfgv1.NodeDone && n.Current != "" && n.Current == n.Desired
}

// Unavailable is the predicate behind a pool's unavailableMachineCount. The
// budget does not use it: a ready node that is merely unadopted costs nothing.
func (n Node) Unavailable() bool {
	failing := n.Failed() && n.Current != n.Desired
	return !n.Ready() || (!n.Done() && !failing)
}

// Order identifies what the manager last told the node. A new admission is a
// new order even if it names the same config.
func (n Node) Order() string {
	return strconv.FormatInt(n.Admission, 10) + "/" + n.Desired
}

// Answered reports whether the daemon's state speaks of the present order.
func (n Node) Answered() bool { return n.Attempt == n.Order() }

// Awaiting reports whether the daemon's last word was that it will not start.
func (n Node) Awaiting() bool {
	return n.Phase == machinistv1.PhaseAwaitingSlot || n.Phase == machinistv1.PhaseAwaitingConfigs ||
		n.Phase == machinistv1.PhaseRolledBack
}

// Declined reports whether the daemon will not act until it has a new order.
func (n Node) Declined() bool { return n.Awaiting() && n.Answered() }

// WantsRepair reports whether the daemon has asked for a slot to put its present config right.
func (n Node) WantsRepair() bool {
	return n.Declined() && n.Phase == machinistv1.PhaseAwaitingSlot && n.Current == n.Desired
}

// Shuns reports whether the node has rolled a config back, and has not been told
// to try it again.
func (n Node) Shuns(config string) bool {
	reached := n.State == mcfgv1.NodeDone && n.Current == config
	return n.Rollback.ID != "" && n.Rollback.Config == config && n.Rollback.ID != n.Retry && !reached
}

// Activated reports whether the desired config has taken effect on the host, or
// the reboot into it has been asked for.
func (n Node) Activated() bool {
	return n.Answered() && (n.Phase == machinistv1.PhaseRebooting || n.Phase == machinistv1.PhaseConfirming ||
		(n.Phase == machinistv1.PhaseUncordoning && n.Drain == Uncordon(n.Desired)))
}

// Activating reports whether the desired config may have taken effect. A change
// that cuts the node off leaves PhaseApplying as its last word.
func (n Node) Activating() bool {
	return n.Activated() || (n.Answered() && n.Phase == machinistv1.PhaseApplying)
}

// Drained reports whether the node is empty at the daemon's request, and is
// still being kept so.
func (n Node) Drained() bool { return n.Drain.IsDrain() && n.Drain == n.LastDrain && n.Cordoned }

// Emptied reports whether the node is empty for its present stay in maintenance, and
// is still being kept so.
func (n Node) Emptied() bool {
	return n.Maintenance != "" && n.Maintenance == n.MaintenanceDrained && n.Cordoned
}

// Marked reports whether the node has our cordon, or a drain is going on there.
func (n Node) Marked() bool { return n.OwnCordon || n.Draining }

// Released reports whether nothing is left of any drain of the daemon's. The marks
// are checked as well as the answer: after a cancelled drain, the uncordon request
// can equal the last one that was carried out. In maintenance they are not the daemon's.
func (n Node) Released() bool { return (!n.Marked() || n.Maintenance != "") && !n.asking() }

// Concluded reports whether the node is back in service after a drain for another
// config, so that all that is left of its update is the daemon's word that it is done.
func (n Node) Concluded() bool {
	return n.Desired != n.Current && n.Drain == Uncordon(n.Desired) && n.Released() && n.State == mcfgv1.NodeWorking &&
		(n.Phase == "" || n.Phase == machinistv1.PhaseUncordoning) && n.Maintenance == ""
}

// asking reports whether the daemon wants the node drained, or waits for its uncordon.
func (n Node) asking() bool { return n.Drain.IsDrain() || (n.Drain != "" && n.Drain != n.LastDrain) }

// Begun reports whether the daemon is changing the host or has yet to confirm a
// change, so that it cannot be stopped. One that reports no phases begins once drained.
func (n Node) Begun() bool {
	return n.OnTrial || n.Rebooting || n.Phase == machinistv1.PhaseApplying || n.Phase == machinistv1.PhaseRebooting ||
		n.Phase == machinistv1.PhaseConfirming || (n.Phase == "" && n.State == mcfgv1.NodeWorking && n.Drained())
}

// MidUpdate reports whether the daemon is at work or has been told to start. Our
// cordon does not count: it outlasts maintenance by a moment, which must not set
// an idle daemon going.
func (n Node) MidUpdate() bool {
	switch {
	case n.State == mcfgv1.NodeWorking || n.asking() || n.RebootDue():
		return true
	case !n.Announced() || n.Desired == "" || n.Declined():
		return false
	default:
		return n.Desired != n.Current || n.Awaiting()
	}
}

// RebootDue reports whether a reboot is asked for, and is not over.
func (n Node) RebootDue() bool { return n.Reboot != "" && n.Reboot != n.Rebooted }

// LastSlot is the number of the last slot that the node used or lost. No write
// can start it under that number, or a lower one, any more.
func (n Node) LastSlot() int64 { return max(n.Admission, n.Withdrawn) }
