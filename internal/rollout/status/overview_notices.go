package status

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

const checkManager = "If this lasts, check the pods of Deployment machinist-manager."

// HoldsUp is false of a notice that a rollout has in its ordinary course, or that
// is about what it leaves out.
func (n Notice) HoldsUp() bool {
	return !slices.Contains([]mcfgv1.NoticeReason{
		mcfgv1.NoticeCanary, mcfgv1.NoticeSharedChange, mcfgv1.NoticeSoaking, mcfgv1.NoticeDrainWaiting, mcfgv1.NoticeExcluded,
		mcfgv1.NoticeMultiplePools, mcfgv1.NoticeQuorum, mcfgv1.NoticeNoEffect, NotRendered, StatusBehind,
	}, n.Reason)
}

// notices returns the manager's notices, less those that are overtaken, and what
// the manager has not said or cannot know.
func (v *view) notices(now time.Time) []Notice {
	list := append([]Notice{}, v.configNotices()...)
	if v.rendered() && !v.halted() && v.stored.Status.Canary.HaltOf(v.target()) != nil {
		list = append(list, Notice{Reason: RetryPending, Message: "The manager has not acted on the retry yet. " + checkManager})
	}
	for _, n := range v.stored.Status.Notices {
		if v.stands(n.Reason) {
			list = append(list, Notice{Reason: n.Reason, Message: n.Message, Since: n.Since})
		}
	}
	var failed []string
	for _, m := range v.members {
		// A rollback has its halt, which says more; and after a fix it needs nothing.
		if m.Node.Failed() && !m.Node.HasRolledBack(m.Node.Desired) && m.Node.Phase != machinistv1.PhaseRolledBack {
			failed = append(failed, m.Node.Name)
		}
	}
	if len(failed) > 0 {
		list = append(list, Notice{Reason: NodeDegraded, Since: v.since(mcfgv1.PoolNodeDegraded), Message: "Failed: " + message.List(failed, ", ") +
			". Fix or delete the MachineConfig at fault, or mend the host; the rollout then goes on by itself."})
	}
	if v.rendered() && (v.behind() || v.unattended(now)) {
		list = append(list, Notice{Reason: StatusBehind, Message: "The manager has not caught up with the pool and its nodes. " + checkManager})
	}
	return list
}

// stands reports whether one of the manager's notices is still true, and worth a reader's time.
func (v *view) stands(reason mcfgv1.NoticeReason) bool {
	switch reason {
	case mcfgv1.NoticeInvalidSpec:
		return false // configNotices has it from the spec as it is now.
	case mcfgv1.NoticeHalted:
		return v.rendered() && v.halted()
	case mcfgv1.NoticePaused:
		return v.stored.Spec.Paused
	case mcfgv1.NoticeNotReady:
		// A node that reboots needs no mending, unless it takes too long.
		return v.count(func(m member) bool { return !m.Node.Healthy() && (v.slow() || !m.Node.Begun()) }) > 0
	default:
		return true
	}
}

func (v *view) slow() bool { return v.hasNotice(mcfgv1.NoticeSlow) }

func (v *view) hasNotice(reason mcfgv1.NoticeReason) bool {
	return slices.ContainsFunc(v.stored.Status.Notices, func(n mcfgv1.Notice) bool { return n.Reason == reason })
}

// overlooked is well past the time after which a manager calls a slot Slow, as clocks differ.
const overlooked = 5 * time.Minute

// unattended finds a manager that stopped while a node waited for it, which leaves the counts right.
func (v *view) unattended(now time.Time) bool {
	return !v.slow() && v.count(func(m member) bool {
		slot := m.slot()
		return slot != nil && m.Node.HeldBy == "" && now.Sub(slot.Since.Time) > overlooked
	}) > 0
}

// configNotices says what keeps the pool's spec and configs from becoming its target.
func (v *view) configNotices() []Notice {
	var list []Notice
	add := func(reason mcfgv1.NoticeReason, since metav1.Time, format string, args ...any) {
		list = append(list, Notice{Reason: reason, Since: since, Message: fmt.Sprintf(format, args...)})
	}
	if err := v.specFault(); err != nil {
		add(mcfgv1.NoticeInvalidSpec, metav1.Time{}, "No node starts until this is mended: %v", err)
	}
	if len(v.render.ignored) > 0 {
		add(InvalidConfig, metav1.Time{}, "Has no effect until it is fixed or deleted: %s", message.List(v.render.ignored, "; "))
	}
	refusal, waiting := v.refusal(), v.stored.Status.Conditions.Get(mcfgv1.PoolRenderWaiting)
	switch r := v.render; {
	case r.fault != nil:
		add(InvalidConfig, v.since(mcfgv1.PoolRenderDegraded), "Nothing is rendered until this is fixed or deleted: %s",
			message.Clip(strings.ReplaceAll(r.fault.Error(), "\n", "; "), maxFault))
	case v.baseFailing():
		add(InvalidConfig, v.since(mcfgv1.PoolRenderWaiting), "%s", r.wait.Message)
	case r.wait != nil && r.wait.Reason == "ControllerConfigMissing" && len(v.members) > 0:
		add(mcfgv1.NoticeMissingObject, v.since(mcfgv1.PoolRenderWaiting), "%s", r.wait.Message)
	case r.wait != nil:
		add(NotRendered, v.since(mcfgv1.PoolRenderWaiting), "%s %s", r.wait.Message, checkManager)
	case v.rendered():
	case waiting != nil && waiting.Reason == mcfgv1.RenderAwaitsConfigs:
		add(mcfgv1.NoticeAwaitingConfigs, waiting.LastTransitionTime, "%s", waiting.Message)
	case refusal != nil:
		add(InvalidConfig, refusal.LastTransitionTime, "The API server has refused the manager's last render: %s", refusal.Message)
	default:
		add(NotRendered, metav1.Time{}, "The configs have changed, and the manager has not rendered them yet. %s", checkManager)
	}
	return list
}

// maxFault keeps thousands of faults from filling the screen.
const maxFault = 2000

// since is zero for a condition that is not True.
func (v *view) since(t mcfgv1.ConditionType) metav1.Time {
	if conditions := v.stored.Status.Conditions; conditions.IsTrue(t) {
		return conditions.Get(t).LastTransitionTime
	}
	return metav1.Time{}
}

// patience is longer than a manager takes to let a change settle and answer it.
const patience = 3 * time.Second

// Calm keeps a live view from blaming the manager for the moment that it always
// takes. It holds since when each pool has been waiting for it.
type Calm map[string]time.Time

// Filter returns the report without the notices that have not lasted yet.
func (c Calm) Filter(r Report, now time.Time) Report {
	lags := func(n Notice) bool {
		return n.Reason == StatusBehind || n.Reason == NotRendered || n.Reason == RetryPending
	}
	r.Pools = slices.Clone(r.Pools)
	for i, pool := range r.Pools {
		if !slices.ContainsFunc(pool.Notices, lags) {
			delete(c, pool.Name)
			continue
		}
		if c[pool.Name].IsZero() {
			c[pool.Name] = now
		}
		if now.Sub(c[pool.Name]) < patience {
			r.Pools[i].Notices = slices.DeleteFunc(slices.Clone(pool.Notices), lags)
		}
	}
	return r
}
