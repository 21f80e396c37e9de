package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/budget"
	"github.com/machinist-dev/machinist/internal/message"
	"github.com/machinist-dev/machinist/internal/nodestate"
	"github.com/machinist-dev/machinist/internal/validate"
)

// notices names all that holds the pool up or is left out of it, each with its remedy.
func notices(v *view, d budget.Decision) []mcfgv1.Notice {
	list := slices.Concat(specNotices(v), proofNotices(v), policyNotices(v, d), requestNotices(d), slowNotice(v, d.Slots, v.now.Time), nodeNotices(v))
	for i := range list {
		list[i].Since = v.now
		for _, old := range v.pool.Status.Notices {
			if old.Reason == list[i].Reason {
				list[i].Since = old.Since
			}
		}
	}
	return list
}

// slowAfter is how long a slot may be held before status says what for.
const slowAfter = 2 * time.Minute

func slowNotice(v *view, slots []mcfgv1.Slot, now time.Time) []mcfgv1.Notice {
	var names, details []string
	for _, slot := range slots {
		// A node that is lent out is its requester's for as long as that takes.
		if now.Sub(slot.Since.Time) >= slowAfter && nodestate.Of(v.nodes[slot.Node]).Hold == "" {
			names = append(names, slot.Node)
			details = append(details, slot.Node+" ("+activity(slot, nodestate.Of(v.nodes[slot.Node]))+")")
		}
	}
	return nodeNotice(mcfgv1.NoticeSlow, names,
		"Still holding a slot: %s. If a node makes no headway, look at it and at the log of its machinist-daemon pod.", details)
}

func activity(slot mcfgv1.Slot, n nodestate.Node) string {
	switch {
	case n.Maintenance != "" && !n.Emptied():
		return "is drained for a NodeMaintenance"
	case slot.NoDrain && n.Drain.IsDrain():
		return "waits for a window"
	case n.Admission < slot.Admission:
		return "waits for room in the budget, or for the pause to end"
	case n.State == mcfgv1.NodeDone && n.MidUpdate():
		return "its daemon is downloading, or has not answered"
	case !n.MidUpdate() && !n.Healthy() && !n.Declined():
		return "updated, but " + n.Trouble
	case n.Phase == machinistv1.PhaseConfirming && n.Unconfirmed != "":
		return string(n.Phase) + ": " + message.Clip(n.Unconfirmed, maxQuoted)
	case n.Phase == machinistv1.PhaseRolledBack && !n.Healthy():
		return "rolled back, but " + n.Trouble
	default:
		return cmp.Or(string(n.Phase), string(n.State))
	}
}

// requestNotices says what NodeMaintenances take from the pool.
func requestNotices(d budget.Decision) []mcfgv1.Notice {
	var list []mcfgv1.Notice
	var nodes, details []string
	for _, slot := range d.Slots {
		stay := slot.Maintenance
		if stay != nil && stay.Serving.UID != "" {
			nodes, details = append(nodes, slot.Node), append(details, slot.Node+" for "+budget.Describe(stay.Serving))
		}
		if stay != nil && stay.HoldsPool.UID != "" {
			list = []mcfgv1.Notice{{
				Reason: mcfgv1.NoticePoolHeld, Nodes: []string{slot.Node}, NodeCount: 1,
				Message: "Nothing else starts while NodeMaintenance " + budget.Describe(stay.HoldsPool) + " holds the pool. Deleting it ends that.",
			}}
		}
	}
	if list == nil && d.Barrier.UID != "" {
		list = []mcfgv1.Notice{{
			Reason: mcfgv1.NoticePoolHeld,
			Message: "NodeMaintenance " + budget.Describe(d.Barrier) + " is next and will hold the pool, so nothing new starts " +
				"while it waits for the work in flight. Deleting it ends that.",
		}}
	}
	return append(list, nodeNotice(mcfgv1.NoticeMaintenance, nodes,
		"Out for NodeMaintenances, and counted against maxUnavailable: %s. Deleting a request gives its node back.", details)...)
}

func specNotices(v *view) []mcfgv1.Notice {
	var list []mcfgv1.Notice
	add := func(reason mcfgv1.NoticeReason, text string) {
		list = append(list, mcfgv1.Notice{Reason: reason, Message: text})
	}
	if v.dismantled != "" {
		add(mcfgv1.NoticeUninstalling, v.dismantled)
	}
	if v.invalid != nil {
		add(mcfgv1.NoticeInvalidSpec, "No node starts until this is mended: "+v.invalid.Error())
	}
	if v.limit.Nodes < min(v.limit.Asked, len(v.members)) {
		add(mcfgv1.NoticeQuorum, fmt.Sprintf("maxUnavailable is capped at %d, not %d, to keep etcd's quorum among %d nodes.",
			v.limit.Nodes, v.limit.Asked, len(v.members)))
	}
	if idle := validate.PoolFieldsWithoutEffect(v.pool.Spec); len(idle) > 0 {
		add(mcfgv1.NoticeNoEffect, "Only OpenShift acts on "+strings.Join(idle, " and ")+".")
	}
	return list
}

func nodeNotices(v *view) []mcfgv1.Notice {
	var list []mcfgv1.Notice
	add := func(reason mcfgv1.NoticeReason, nodes []string, format string, details []string) {
		list = append(list, nodeNotice(reason, nodes, format, details)...)
	}
	name := func(n budget.Node) string { return n.Name }
	about := func(reason mcfgv1.NoticeReason, is func(budget.Node) bool, detail func(budget.Node) string, format string) {
		add(reason, v.describe(is, name), format, v.describe(is, detail))
	}

	about(mcfgv1.NoticePaused, func(n budget.Node) bool { return v.pool.Spec.Paused && v.input.Behind(n) }, name,
		"The pool is paused, which holds an update back from %s. Set spec.paused to false to go on.")
	about(mcfgv1.NoticeDrainBlocked, func(n budget.Node) bool { return n.DrainBlocked != "" },
		func(n budget.Node) string { return n.Name + " (" + message.Clip(n.DrainBlocked, maxQuoted) + ")" },
		"Cannot drain %s. Scale the workload up, relax its PodDisruptionBudget or delete the pod; or revert the change to cancel the drain.")
	about(mcfgv1.NoticeDrainWaiting, func(n budget.Node) bool { return n.DrainWaiting != "" },
		func(n budget.Node) string {
			return n.Name + " (waits for " + message.Clip(n.DrainWaiting, maxQuoted) + ")"
		},
		"Still draining %s. Wait, or revert the change or delete the request to cancel the drain.")
	about(mcfgv1.NoticeNotReady, func(n budget.Node) bool { return !n.Healthy() },
		func(n budget.Node) string { return n.Name + " (" + n.Trouble + ")" },
		"Not ready, and counted against maxUnavailable: %s. If a node does not come back, mend it, delete it or label it "+
			machinistv1.ExcludeLabel+".")
	about(mcfgv1.NoticeCordoned, func(n budget.Node) bool { return n.Cordoned && !n.OwnCordon }, name,
		"Cordoned by someone else, and counted against maxUnavailable: %s. No update starts there until they are uncordoned.")
	about(mcfgv1.NoticeAwaitingConfigs,
		func(n budget.Node) bool { return n.Declined() && n.Phase == machinistv1.PhaseAwaitingConfigs }, name,
		"The target lacks things that a pool which no longer exists put on %s. Apply those MachineConfigs again, "+
			"or annotate this pool with "+machinistv1.AllowRemovalAnnotation+"=true to have them removed.")
	about(mcfgv1.NoticeNoDaemon, func(n budget.Node) bool { return !n.Announced() }, name,
		"No daemon has announced itself on %s. Check the pods of DaemonSet machinist-daemon.")
	add(mcfgv1.NoticeMultiplePools, v.contested,
		"Left alone, because "+message.List(v.rivals, ", ")+" selects them too: %s. Change their labels, or a nodeSelector.", v.contested)
	add(mcfgv1.NoticeExcluded, v.excluded, "Left alone until the label "+machinistv1.ExcludeLabel+" is removed: %s.", v.excluded)
	return list
}

// nodeNotice returns a notice about nodes, or none if there are none.
func nodeNotice(reason mcfgv1.NoticeReason, nodes []string, format string, details []string) []mcfgv1.Notice {
	if len(nodes) == 0 {
		return nil
	}
	nodes = slices.Sorted(slices.Values(nodes))
	return []mcfgv1.Notice{{
		Reason:    reason,
		Message:   fmt.Sprintf(format, message.List(details, ", ")),
		Nodes:     nodes[:min(len(nodes), message.MaxListed)],
		NodeCount: int32(len(nodes)),
	}}
}

// describe returns a text for each member that is as asked.
func (v *view) describe(is func(budget.Node) bool, text func(budget.Node) string) []string {
	var texts []string
	for _, n := range v.members {
		if is(n) {
			texts = append(texts, text(n))
		}
	}
	return texts
}
