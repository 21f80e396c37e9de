package status

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/config/poolspec"
	"github.com/machinist-dev/machinist/internal/rollout/schedule"
)

// estimate is nil if no node has an update ahead of it.
func (v *view) estimate(forecasts change.ForecastMemo, now time.Time) *Estimate {
	target := v.cluster.config(v.target())
	limit, err := poolspec.LimitOf(v.stored, len(v.members))
	if target == nil || err != nil {
		return nil
	}
	read := func(name string) (*mcfgv1.MachineConfig, error) { return v.cluster.config(name), nil }
	work := Work{Limit: limit.Nodes}
	for _, m := range v.members {
		n, slot := m.Node, m.slot()
		left := n.Current != target.Name || (m.InProgress() && !m.doneAt(target.Name))
		started := left && slot != nil && slot.Purpose != mcfgv1.SlotMaintenanceOnly
		if !started && (slot != nil || !n.Ready()) {
			work.Limit-- // The node uses budget for something else.
		}
		if !left {
			continue
		}
		// Only read could fail, and it does not.
		drains, _ := forecasts.Drains(n.Current, target, &v.cluster.Disruption, read)
		job := Job{Drained: drains}
		if started {
			// The daemon has seen the host, so its word beats the forecast.
			job.Drained = n.Drain.IsDrain() || n.MarkedByDrain() || (drains && !n.Begun())
			if n.DrainBlocked == "" { // Or else the work is still ahead.
				job.Elapsed = max(now.Sub(slot.Since.Time), 0)
			}
		}
		work.Jobs = append(work.Jobs, job)
	}
	if len(work.Jobs) == 0 {
		return nil
	}
	slices.SortStableFunc(work.Jobs, func(a, b Job) int { return cmp.Compare(b.Elapsed, a.Elapsed) })
	work.Canaries, work.Soak = v.proofLeft(now)
	total, measured := work.Remaining(v.stored.Status.Pace)
	return &Estimate{Seconds: int64(total.Round(time.Second) / time.Second), Assumed: !measured}
}

// proofLeft returns how many canaries have yet to confirm the target, and how much
// of the soak is to come.
func (v *view) proofLeft(now time.Time) (canaries int, soak time.Duration) {
	var policy machinistv1.RolloutPolicySpec
	for _, p := range v.cluster.Policies {
		if p.Name == v.stored.Name {
			policy = p.Spec
		}
	}
	proof := v.ahead.Status.Canary
	canaries, soak = int(ptr.Deref(policy.Canary, machinistv1.DefaultCanary)), ptr.Deref(policy.Soak, metav1.Duration{}).Duration
	if !(schedule.Pool{Target: v.target(), CanaryCount: canaries, State: schedule.State{Canary: proof}}).NeedsCanaries() {
		return 0, 0
	}
	if proof.Trying != v.target() {
		return canaries, soak
	}
	if proof.SoakingSince != nil {
		return 0, max(proof.SoakingSince.Add(soak).Sub(now), 0)
	}
	for _, c := range proof.Canaries {
		if c.Stage == mcfgv1.CanaryConfirmed {
			canaries--
		}
	}
	return max(canaries, 0), soak
}
