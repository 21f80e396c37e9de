package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/poolspec"
	"github.com/machinist-dev/machinist/internal/config/validate"
	"github.com/machinist-dev/machinist/internal/kube/message"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/internal/rollout/schedule"
	"github.com/machinist-dev/machinist/internal/rollout/status"
)

// notices names all that holds the pool up or is left out of it, each with its remedy.
func notices(v *view, d schedule.Decision) []mcfgv1.Notice {
	list := slices.Concat(specNotices(v), proofNotices(v, d), policyNotices(v, d), requestNotices(d), quorumNotice(v, d),
		slowNotice(v, d.Slots, v.now.Time), nodeNotices(v), membershipNotices(v, d.Slots))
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
		if now.Sub(slot.Since.Time) >= slowAfter && protocol.Of(v.nodes[slot.Node]).HeldBy == "" {
			names = append(names, slot.Node)
			details = append(details, slot.Node+" ("+activity(slot, protocol.Of(v.nodes[slot.Node]))+")")
		}
	}
	return nodeNotice(mcfgv1.NoticeSlow, names,
		"Still holding a slot: %s. If a node makes no headway, look at it and at the log of its machinist-daemon pod.", details)
}

func activity(slot mcfgv1.Slot, n protocol.Node) string {
	switch {
	case slot.Purpose == mcfgv1.SlotHandover && n.LastSlot() < slot.Sequence:
		return "waits for its next pool to start it"
	case slot.AwaitsQuorum:
		return "waits for other control-plane nodes"
	case n.Maintenance != "" && !n.DrainedForMaintenance():
		return "is drained for a NodeMaintenance"
	case slot.NoDrain && n.Drain.IsDrain():
		return "waits for a window"
	case n.Sequence < slot.Sequence:
		return "waits for room in the budget, or for the pause to end"
	case n.State == mcfgv1.NodeDone && n.MidUpdate():
		return "its daemon is downloading, or has not answered"
	case !n.MidUpdate() && !n.Healthy() && !n.Declined():
		return "updated, but " + n.BadCondition
	case n.Phase == machinistv1.PhaseConfirming && n.Unconfirmed != "":
		return string(n.Phase) + ": " + message.Clip(n.Unconfirmed, maxQuoted)
	case n.Phase == machinistv1.PhaseRolledBack && !n.Healthy():
		return "rolled back, but " + n.BadCondition
	default:
		return cmp.Or(string(n.Phase), string(n.State))
	}
}

// requestNotices says what NodeMaintenances take from the pool.
func requestNotices(d schedule.Decision) []mcfgv1.Notice {
	var list []mcfgv1.Notice
	var nodes, details []string
	for _, slot := range d.Slots {
		stay := slot.Maintenance
		if stay != nil && stay.Serving.UID != "" {
			nodes, details = append(nodes, slot.Node), append(details, slot.Node+" for "+status.DescribeRequest(stay.Serving))
		}
		if stay != nil && stay.HoldsPool.UID != "" {
			list = []mcfgv1.Notice{{
				Reason: mcfgv1.NoticePoolHeld, Nodes: []string{slot.Node}, NodeCount: 1,
				Message: "Nothing else starts while NodeMaintenance " + status.DescribeRequest(stay.HoldsPool) + " holds the pool. Deleting it ends that.",
			}}
		}
	}
	if list == nil && d.NextHold.UID != "" {
		list = []mcfgv1.Notice{{
			Reason: mcfgv1.NoticePoolHeld,
			Message: "NodeMaintenance " + status.DescribeRequest(d.NextHold) + " is next and will hold the pool, so nothing new starts " +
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
	if len(v.lost.remedies) > 0 {
		add(mcfgv1.NoticeMissingObject, "No node starts. "+strings.Join(v.lost.remedies, " "))
	}
	// A renderer that is not held up sets the field again at once.
	if conditions := v.pool.Status.Conditions; v.targetIgnored && (conditions.IsTrue(mcfgv1.PoolRenderDegraded) || conditions.IsTrue(mcfgv1.PoolRenderWaiting)) {
		add(mcfgv1.NoticeTargetIgnored, "No node is sent to "+v.pool.Spec.Configuration.Name+
			": it is not the config that the manager last rendered for this pool, or it is gone. See the conditions RenderDegraded and RenderWaiting.")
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
	name := func(n schedule.Node) string { return n.Name }
	about := func(reason mcfgv1.NoticeReason, is func(schedule.Node) bool, detail func(schedule.Node) string, format string) {
		list = append(list, nodeNotice(reason, v.describe(is, name), format, v.describe(is, detail))...)
	}

	about(mcfgv1.NoticePaused, func(n schedule.Node) bool { return v.pool.Spec.Paused && v.input.Behind(n) }, name,
		"The pool is paused, which holds an update back from %s. Set spec.paused to false to go on.")
	about(mcfgv1.NoticeDrainBlocked, func(n schedule.Node) bool { return n.DrainBlocked != "" },
		func(n schedule.Node) string { return n.Name + " (" + message.Clip(n.DrainBlocked, maxQuoted) + ")" },
		"Cannot drain %s. Scale the workload up, relax its PodDisruptionBudget or delete the pod; or revert the change to cancel the drain.")
	about(mcfgv1.NoticeDrainWaiting, func(n schedule.Node) bool { return n.DrainWaiting != "" },
		func(n schedule.Node) string {
			return n.Name + " (waits for " + message.Clip(n.DrainWaiting, maxQuoted) + ")"
		},
		"Still draining %s. Wait, or revert the change or delete the request to cancel the drain.")
	about(mcfgv1.NoticeNotReady, func(n schedule.Node) bool { return !n.Healthy() },
		func(n schedule.Node) string { return n.Name + " (" + n.BadCondition + ")" },
		"Not ready, and counted against maxUnavailable: %s. "+notReadyRemedy(v))
	about(mcfgv1.NoticeCordoned, func(n schedule.Node) bool { return n.Cordoned && !n.OwnCordon }, name,
		"Cordoned by someone else, and counted against maxUnavailable: %s. No update starts there until they are uncordoned.")
	about(mcfgv1.NoticeRemoving, func(n schedule.Node) bool { return n.Removing && n.Desired != v.pool.Spec.Configuration.Name }, name,
		"Not updated, because they are being deleted or an autoscaler is removing them: %s. If one is to stay, cancel its removal.")
	about(mcfgv1.NoticeNoDaemon, func(n schedule.Node) bool { return !n.Announced() }, name,
		"No daemon has announced itself on %s. Check the pods of DaemonSet machinist-daemon.")
	return list
}

// notReadyRemedy never advises what would only hide a control-plane node, and not bring it back.
func notReadyRemedy(v *view) string {
	if slices.ContainsFunc(v.members, func(n schedule.Node) bool { return !n.Healthy() && v.input.InControlPlane(n.Name) }) {
		return "Repair a control-plane node that does not come back, or add a new one in its place."
	}
	return "If a node does not come back, mend it, delete it or label it " + machinistv1.ExcludeLabel + "."
}

func quorumNotice(v *view, d schedule.Decision) []mcfgv1.Notice {
	nodes, cause := d.Waiting[mcfgv1.NoticeQuorumAtRisk], "Other nodes that run etcd or the control plane are out: "+
		message.List(d.ControlPlaneOut, ", ")+". They count in any pool, and also when excluded. Wait for them, or repair them."
	if len(d.ControlPlaneOut) == 0 {
		cause = fmt.Sprintf("Some of etcd's %d nodes have been deleted, and it may need all that are left. Add nodes in their place.", v.input.EtcdNodes)
	}
	return nodeNotice(mcfgv1.NoticeQuorumAtRisk, nodes, "Waiting, to keep the quorum: %s. "+cause, nodes)
}

// membershipNotices names the nodes that are not simply the pool's own.
func membershipNotices(v *view, slots []mcfgv1.Slot) []mcfgv1.Notice {
	name := func(n schedule.Node) string { return n.Name }
	leaves := func(n schedule.Node) bool { return n.Next != "" }
	leaving, routes := v.describe(leaves, name), v.describe(leaves, func(n schedule.Node) string { return n.Name + " (to pool " + n.Next + ")" })
	for _, slot := range slots {
		if slot.Purpose == mcfgv1.SlotHandover && !slices.Contains(leaving, slot.Node) {
			leaving, routes = append(leaving, slot.Node), append(routes, slot.Node+" (handed over)")
		}
	}
	return slices.Concat(
		nodeNotice(mcfgv1.NoticeLeaving, leaving, "An edit of this pool's nodeSelector, or of the other's, moves %s. "+
			"They leave under this pool's pause and maxUnavailable. If that is a mistake, put the selector back.", routes),
		awaitingNotice(v),
		nodeNotice(mcfgv1.NoticeMultiplePools, v.contested,
			"Left alone, because "+message.List(v.rivals, ", ")+" selects them too: %s. Change their labels, or a nodeSelector.", v.contested),
		nodeNotice(mcfgv1.NoticeExcluded, v.excluded, "Left alone until the label "+machinistv1.ExcludeLabel+" is removed: %s.", v.excluded),
	)
}

// awaitingNotice names the nodes that wait for a deleted pool, or for the objects that it had.
func awaitingNotice(v *view) []mcfgv1.Notice {
	nodes := v.describe(func(n schedule.Node) bool {
		return len(v.lost.awaited) > 0 || (n.Declined() && n.Phase == machinistv1.PhaseAwaitingConfigs)
	}, func(n schedule.Node) string { return n.Name })
	details, lacking := slices.Clone(nodes), "that pool and its MachineConfigs"
	for _, node := range v.orphans {
		nodes, details = append(nodes, node.Name), append(details, node.Name+" (pool "+poolspec.LastPool(node)+")")
	}
	if len(v.lost.awaited) > 0 {
		lacking = message.List(v.lost.awaited, ", ")
	}
	return nodeNotice(mcfgv1.NoticeAwaitingConfigs, nodes, "Left as they are, because the pool that they were in has been deleted: %s. Apply "+
		lacking+" again, or annotate this pool with "+machinistv1.AllowRemovalAnnotation+"=true to have them take its target.", details)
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
func (v *view) describe(is func(schedule.Node) bool, text func(schedule.Node) string) []string {
	var texts []string
	for _, n := range v.members {
		if is(n) {
			texts = append(texts, text(n))
		}
	}
	return texts
}
