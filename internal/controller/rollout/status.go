package rollout

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/kube/message"
	"github.com/machinist-dev/machinist/internal/rollout/schedule"
)

// maxQuoted bounds each node's share of a message in the pool's status.
const maxQuoted = 600

// nextStatus derives the pool's status. The renderer's conditions pass through.
func nextStatus(v *view, d schedule.Decision) mcfgv1.MachineConfigPoolStatus {
	s, slots, now := v.pool.Status.DeepCopy(), d.Slots, v.now
	s.Slots, s.Canary, s.UpdateIsNext = slots, v.input.Canary, d.UpdateIsNext
	s.NodeSelectors, s.EtcdNodes, s.Dependencies = v.selectors, int32(d.EtcdNodes), v.lost.dependencies
	s.Notices, s.NextWindow, s.Pace = notices(v, d), v.nextWindow(), nextPace(v, slots)
	// Before its first render a pool has nothing to count against.
	if v.pool.Spec.Configuration.Name != "" || len(slots) > 0 || s.Conditions.Get(mcfgv1.PoolUpdated) != nil {
		s.ObservedGeneration = v.pool.Generation
		count(s, v)
		setProgress(s, v, now)
		setNodeDegraded(s, v, now)
	}
	setDegraded(s, v, now)
	return *s
}

func count(s *mcfgv1.MachineConfigPoolStatus, v *view) {
	s.MachineCount, s.UpdatedMachineCount, s.ReadyMachineCount = 0, 0, 0
	s.UnavailableMachineCount, s.DegradedMachineCount = 0, 0
	for _, n := range v.members {
		s.MachineCount++
		if n.UpToDate(v.pool.Spec.Configuration.Name) && n.Next == "" {
			s.UpdatedMachineCount++
			if n.Ready() {
				s.ReadyMachineCount++
			}
		}
		if n.Unavailable() {
			s.UnavailableMachineCount++
		}
		if n.Failed() {
			s.DegradedMachineCount++
		}
	}
}

// setProgress writes what clients read to learn that a pause is in force. While
// an update holds a slot, Updating is True and the two configuration names differ.
// Other people's maintenance does not count, so that they can pause a pool as well.
func setProgress(s *mcfgv1.MachineConfigPoolStatus, v *view, now metav1.Time) {
	target := v.pool.Spec.Configuration
	var names []string
	for _, slot := range s.Slots {
		if slot.Purpose != mcfgv1.SlotMaintenanceOnly {
			names = append(names, slot.Node)
		}
	}
	busy := len(names) > 0
	reached := !busy && target.Name != "" && s.UpdatedMachineCount == s.MachineCount
	updated := reached && s.ReadyMachineCount == s.MachineCount

	switch {
	case busy && s.Configuration.Name == target.Name:
		s.Configuration = mcfgv1.PoolConfiguration{}
	case updated, reached && s.Configuration.Name == "":
		// A name that was cleared because of a slot comes back without waiting for an
		// unrelated cordon to be lifted.
		s.Configuration = *target.DeepCopy()
	}

	progress := fmt.Sprintf("%d of %d nodes are at %s", s.UpdatedMachineCount, s.MachineCount, target.Name)
	if updated {
		s.Conditions.Set(mcfgv1.PoolUpdated, true, "AllNodesUpdated", progress, now)
	} else {
		s.Conditions.Set(mcfgv1.PoolUpdated, false, "", "", now)
	}
	switch {
	case busy:
		progress += "; updating " + message.List(names, ", ")
		s.Conditions.Set(mcfgv1.PoolUpdating, true, "NodesUpdating", progress+seeNotices(s), now)
	case updated:
		s.Conditions.Set(mcfgv1.PoolUpdating, false, "", "", now)
	case v.pool.Spec.Paused:
		s.Conditions.Set(mcfgv1.PoolUpdating, false, "Paused", progress+seeNotices(s), now)
	default:
		s.Conditions.Set(mcfgv1.PoolUpdating, true, "Waiting", progress+seeNotices(s), now)
	}
}

func seeNotices(s *mcfgv1.MachineConfigPoolStatus) string {
	if len(s.Notices) == 0 {
		return ""
	}
	reasons := make([]string, len(s.Notices))
	for i, notice := range s.Notices {
		reasons[i] = string(notice.Reason)
	}
	return "; see status.notices: " + strings.Join(reasons, ", ")
}

func setNodeDegraded(s *mcfgv1.MachineConfigPoolStatus, v *view, now metav1.Time) {
	failures := v.describe(schedule.Node.Failed, func(n schedule.Node) string {
		return fmt.Sprintf("node %s is %s: %s", n.Name, n.State, message.Clip(n.Reason, maxQuoted))
	})
	if len(failures) == 0 {
		s.Conditions.Set(mcfgv1.PoolNodeDegraded, false, "", "", now)
		return
	}
	reason := fmt.Sprintf("%d of %d nodes have failed", len(failures), len(v.members))
	advice := ". Fix or delete the MachineConfig that caused it, or fix the host; the rollout then goes on by itself"
	s.Conditions.Set(mcfgv1.PoolNodeDegraded, true, reason, message.List(failures, "; ")+advice, now)
}

func setDegraded(s *mcfgv1.MachineConfigPoolStatus, v *view, now metav1.Time) {
	var reason string
	var causes []string
	for _, t := range []mcfgv1.ConditionType{mcfgv1.PoolNodeDegraded, mcfgv1.PoolRenderDegraded} {
		if s.Conditions.IsTrue(t) {
			reason, causes = string(t), append(causes, s.Conditions.Get(t).Message)
		}
	}
	if halt := v.halt(); halt != nil {
		reason, causes = string(mcfgv1.NoticeHalted), slices.Insert(causes, 0, explainHalt(v.pool.Name, halt))
	}
	if v.invalid != nil {
		reason, causes = string(mcfgv1.NoticeInvalidSpec), append(causes, v.invalid.Error())
	}
	if reason != "" || s.Conditions.Get(mcfgv1.PoolUpdated) != nil || s.Conditions.Get(mcfgv1.PoolDegraded) != nil {
		s.Conditions.Set(mcfgv1.PoolDegraded, reason != "", reason, strings.Join(causes, "\n"), now)
	}
}
