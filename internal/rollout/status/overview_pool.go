package status

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/config/poolspec"
)

// view is a pool and its nodes.
type view struct {
	cluster *Cluster
	// stored is the pool as it is, and ahead as it will be once the manager has
	// rendered its configs and obeyed a retry.
	stored, ahead *mcfgv1.MachineConfigPool
	render        nextRender
	members       []member
	counts        Counts
	// stranded counts the nodes that lack the target, and cannot get it while another pool selects them too.
	stranded int
}

type member struct {
	NodeFacts
	NodeState
}

func newView(c *Cluster, pool *mcfgv1.MachineConfigPool, r nextRender) *view {
	ahead := pool.DeepCopy()
	ahead.Spec.Configuration.Name = cmp.Or(r.name, pool.Spec.Configuration.Name)
	ahead.Status.Canary.Halts = slices.DeleteFunc(ahead.Status.Canary.Halts, func(h mcfgv1.Halt) bool {
		return h.ID == pool.Annotations[machinistv1.RetryAnnotation]
	})
	return &view{cluster: c, stored: pool, ahead: ahead, render: r}
}

func (v *view) target() string { return v.ahead.Spec.Configuration.Name }

func (m member) doneAt(config string) bool {
	return m.Node.Done() && m.Node.Current == config && !m.Node.Awaiting() && m.Next == ""
}

func (v *view) add(m member) {
	if m.Node.Excluded {
		v.counts.Excluded++
		return
	}
	v.members = append(v.members, m)
	v.counts.Total++
	switch {
	case m.Assessment == mcfgv1.AssessmentDegraded:
		v.counts.Degraded++
	case m.doneAt(v.target()):
		v.counts.Updated++
	case m.InProgress():
		v.counts.Updating++
	default:
		v.counts.Pending++
	}
	if m.Assessment == mcfgv1.AssessmentUnavailable {
		v.counts.Unavailable++
	}
}

func (v *view) addContested(m member) {
	if !m.Node.Excluded && !m.doneAt(v.target()) {
		v.stranded++
	}
}

func (v *view) count(is func(member) bool) (n int) {
	for _, m := range v.members {
		if is(m) {
			n++
		}
	}
	return n
}

func (v *view) report(forecasts change.ForecastMemo, now time.Time) PoolReport {
	pool := PoolReport{Name: v.stored.Name, Paused: v.stored.Spec.Paused, Target: v.target(), Counts: v.counts, Notices: v.notices(now)}
	pool.State = v.state(pool.Notices)
	if !slices.Contains([]PoolState{Invalid, Rendering, Halted, Updated}, pool.State) {
		pool.Estimate = v.estimate(forecasts, now)
	}
	return pool
}

func (v *view) state(notices []Notice) PoolState {
	// A node that is down makes headway only for as long as a reboot may take.
	headway := v.count(func(m member) bool {
		return m.InProgress() && m.Node.DrainBlocked == "" && (m.Node.Healthy() || !v.slow())
	}) > 0
	switch {
	case v.specFault() != nil, v.unmergeable(), v.baseFailing(), v.refusal() != nil, len(v.render.ignored) > 0:
		return Invalid
	case !v.rendered():
		return Rendering
	case v.halted():
		return Halted
	case v.updated():
		return Updated
	case v.counts.Degraded > 0:
		return Degraded
	case v.stored.Spec.Paused && v.counts.Updating == 0 && v.counts.Pending > 0:
		return Paused
	case !headway && slices.ContainsFunc(notices, Notice.HoldsUp), v.completed() && v.stranded > 0:
		return Waiting
	default:
		return Updating
	}
}

func (v *view) specFault() error {
	_, errSelector := poolspec.Selector(v.stored)
	_, errLimit := poolspec.LimitOf(v.stored, len(v.members))
	return errors.Join(errSelector, errLimit)
}

// unmergeable needs both to agree. The condition alone may be about a config that has
// since been fixed, and this binary may be older than the manager.
func (v *view) unmergeable() bool {
	return v.render.fault != nil && v.stored.Status.Conditions.IsTrue(mcfgv1.PoolRenderDegraded)
}

// baseFailing reports whether the ControllerConfig has failed at its present generation.
// An error of the API server does not count: the manager tries again.
func (v *view) baseFailing() bool {
	return v.render.wait != nil && v.render.wait.Reason == "ControllerConfigFailing" &&
		v.cluster.ControllerConfig.Status.Conditions.Get(mcfgv1.TemplateControllerFailing).Reason != "APIError"
}

// refusal returns the condition which says that the API server would not store the
// coming target, or nil. Only the name in its message tells it from an earlier one.
func (v *view) refusal() *mcfgv1.Condition {
	failure := v.stored.Status.Conditions.Get(mcfgv1.PoolRenderDegraded)
	if failure == nil || failure.Reason != "Refused" || v.render.name == "" || v.rendered() || !strings.Contains(failure.Message, v.render.name) {
		return nil
	}
	return failure
}

// rendered reports whether the pool's target is what its configs come to.
func (v *view) rendered() bool {
	return v.render.name != "" && v.render.name == v.stored.Spec.Configuration.Name
}

func (v *view) halted() bool { return v.ahead.Status.Canary.HaltOf(v.target()) != nil }

// updated asks the nodes, as the status may be old; and the status too, so that
// whatever a script runs next finds the pool Updated as well.
func (v *view) updated() bool { return v.completed() && v.stranded == 0 && !v.behind() }

func (v *view) completed() bool {
	return v.count(func(m member) bool { return m.Assessment == mcfgv1.AssessmentCompleted }) == len(v.members)
}

// behind reports whether the pool's status is plainly older than its spec or its nodes.
func (v *view) behind() bool {
	status, target := v.stored.Status, v.stored.Spec.Configuration.Name
	return status.ObservedGeneration != v.stored.Generation ||
		(v.stranded > 0 && !v.hasNotice(mcfgv1.NoticeMultiplePools)) ||
		int(status.MachineCount) != len(v.members) ||
		int(status.UpdatedMachineCount) != v.count(func(m member) bool { return m.doneAt(target) }) ||
		(v.completed() && (!status.Conditions.IsTrue(mcfgv1.PoolUpdated) || status.Configuration.Name != target))
}
