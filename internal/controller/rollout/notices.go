package rollout

import (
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

// notices lists all that blocks the rollout or is left out of it, each with what to do about it.
func notices(v *view, d schedule.Decision) []mcfgv1.Notice {
	list := slices.Concat(specNotices(v), canaryNotices(v, d), policyNotices(v, d), requestNotices(d), quorumNotice(v, d),
		slowNotice(v, d.Slots), nodeNotices(v), membershipNotices(v, d.Slots))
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

// slowAfter is how long a node may have a slot before the pool's status says why.
const slowAfter = 2 * time.Minute

func slowNotice(v *view, slots []mcfgv1.Slot) []mcfgv1.Notice {
	var names, details []string
	for _, slot := range slots {
		if v.now.Sub(slot.Since.Time) < slowAfter {
			continue
		}
		// A NodeMaintenance may hold its node for as long as it needs.
		if n := protocol.Of(v.nodes[slot.Node]); n.HeldBy == "" {
			names, details = append(names, n.Name), append(details, n.Name+" ("+whySlow(v.pool, slot, n)+")")
		}
	}
	return nodeNotice(mcfgv1.NoticeSlow, names,
		"Still holding a slot: %s. If a node makes no progress, check it and the log of its machinist-daemon pod.", details)
}

// whySlow says what the scheduler makes a node wait for, or else what the node is doing.
func whySlow(pool *mcfgv1.MachineConfigPool, slot mcfgv1.Slot, n protocol.Node) string {
	switch {
	case slot.Purpose == mcfgv1.SlotHandover && n.LastSlot() < slot.Sequence:
		return "Waiting for its next pool to start it"
	case slot.AwaitsQuorum:
		return "Waiting for other control-plane nodes"
	case n.Maintenance == "" && slot.NoDrain && n.Drain.IsDrain():
		return "Waiting for a maintenance window"
	case n.Maintenance == "" && n.Sequence < slot.Sequence:
		return "Waiting for room in the budget, or for the pause to end"
	}
	text := message.Clip(status.NodeFacts{Node: n, Pool: pool}.State().String(), maxQuoted)
	if !n.Healthy() {
		text += "; " + n.BadCondition
	}
	return text
}

// requestNotices says which nodes NodeMaintenances have, and whether one holds the pool.
func requestNotices(d schedule.Decision) []mcfgv1.Notice {
	var list []mcfgv1.Notice
	var nodes, details []string
	for _, slot := range d.Slots {
		session := slot.Maintenance
		if session != nil && session.Serving.UID != "" {
			nodes, details = append(nodes, slot.Node), append(details, slot.Node+" for "+status.DescribeRequest(session.Serving))
		}
		if session != nil && session.HoldsPool.UID != "" {
			list = []mcfgv1.Notice{{
				Reason: mcfgv1.NoticePoolHeld, Nodes: []string{slot.Node}, NodeCount: 1,
				Message: "Nothing else starts while NodeMaintenance " + status.DescribeRequest(session.HoldsPool) + " holds the pool. Delete it to release the pool.",
			}}
		}
	}
	if list == nil && d.NextHold.UID != "" {
		list = []mcfgv1.Notice{{
			Reason: mcfgv1.NoticePoolHeld,
			Message: "NodeMaintenance " + status.DescribeRequest(d.NextHold) + " is next and will hold the pool, so nothing new starts " +
				"while it waits for the work in progress. Delete it to release the pool.",
		}}
	}
	return append(list, nodeNotice(mcfgv1.NoticeMaintenance, nodes,
		"Out of service for NodeMaintenances, and counted against maxUnavailable: %s. Delete a request to release its node.", details)...)
}

func specNotices(v *view) []mcfgv1.Notice {
	var list []mcfgv1.Notice
	add := func(reason mcfgv1.NoticeReason, text string) {
		list = append(list, mcfgv1.Notice{Reason: reason, Message: text})
	}
	if v.crdMissing != "" {
		add(mcfgv1.NoticeUninstalling, v.crdMissing)
	}
	if len(v.lost.remedies) > 0 {
		add(mcfgv1.NoticeMissingObject, "No node starts. "+strings.Join(v.lost.remedies, " "))
	}
	// Unless rendering is blocked, the render controller sets the field again at once.
	if conditions := v.pool.Status.Conditions; v.targetIgnored && (conditions.IsTrue(mcfgv1.PoolRenderDegraded) || conditions.IsTrue(mcfgv1.PoolRenderWaiting)) {
		add(mcfgv1.NoticeTargetIgnored, "No node is sent to "+v.pool.Spec.Configuration.Name+
			": it is not the config that the manager last rendered for this pool, or it is gone. See the conditions RenderDegraded and RenderWaiting.")
	}
	if v.invalid != nil {
		add(mcfgv1.NoticeInvalidSpec, "No node starts until this is fixed: "+v.invalid.Error())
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
		"The pool is paused, so %s will not be updated. Set spec.paused to false to continue.")
	about(mcfgv1.NoticeDrainBlocked, func(n schedule.Node) bool { return n.DrainBlocked != "" },
		func(n schedule.Node) string { return n.Name + " (" + message.Clip(n.DrainBlocked, maxQuoted) + ")" },
		"Cannot drain %s. Scale the workload up, relax its PodDisruptionBudget or delete the pod; or revert the change to cancel the drain.")
	about(mcfgv1.NoticeDrainWaiting, func(n schedule.Node) bool { return n.DrainWaiting != "" },
		func(n schedule.Node) string {
			return n.Name + " (waiting for " + message.Clip(n.DrainWaiting, maxQuoted) + ")"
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
	return "If a node does not come back, fix it, delete it or label it " + machinistv1.ExcludeLabel + "."
}

func quorumNotice(v *view, d schedule.Decision) []mcfgv1.Notice {
	nodes, cause := d.Waiting[mcfgv1.NoticeQuorumAtRisk], "Other nodes that run etcd or the control plane are out: "+
		message.List(d.ControlPlaneOut, ", ")+". They count in any pool, and also when excluded. Wait for them, or repair them."
	if len(d.ControlPlaneOut) == 0 {
		cause = fmt.Sprintf("Some of etcd's %d nodes have been deleted, and it may need all that are left. Add nodes in their place.", v.input.EtcdNodes)
	}
	return nodeNotice(mcfgv1.NoticeQuorumAtRisk, nodes, "Waiting, to keep the quorum: %s. "+cause, nodes)
}

// membershipNotices names the nodes that are leaving, or that the pool selects but does not manage.
func membershipNotices(v *view, slots []mcfgv1.Slot) []mcfgv1.Notice {
	name := func(n schedule.Node) string { return n.Name }
	leaves := func(n schedule.Node) bool { return n.Next != "" }
	leaving, moves := v.describe(leaves, name), v.describe(leaves, func(n schedule.Node) string { return n.Name + " (to pool " + n.Next + ")" })
	for _, slot := range slots {
		if slot.Purpose == mcfgv1.SlotHandover && !slices.Contains(leaving, slot.Node) {
			leaving, moves = append(leaving, slot.Node), append(moves, slot.Node+" (handed over)")
		}
	}
	return slices.Concat(
		nodeNotice(mcfgv1.NoticeLeaving, leaving, "An edit of this pool's nodeSelector, or of the other's, moves %s. "+
			"They leave under this pool's pause and maxUnavailable. If that is a mistake, put the selector back.", moves),
		awaitingNotice(v),
		nodeNotice(mcfgv1.NoticeMultiplePools, v.contested,
			"Not managed, because "+message.List(v.rivals, ", ")+" selects them too: %s. Change their labels, or a nodeSelector.", v.contested),
		nodeNotice(mcfgv1.NoticeExcluded, v.excluded, "Not managed until the label "+machinistv1.ExcludeLabel+" is removed: %s.", v.excluded),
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

// describe returns a text for each member that matches.
func (v *view) describe(is func(schedule.Node) bool, text func(schedule.Node) string) []string {
	var texts []string
	for _, n := range v.members {
		if is(n) {
			texts = append(texts, text(n))
		}
	}
	return texts
}
