package metrics

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/poolspec"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/internal/rollout/status"
)

// history collects what only a sequence of events can tell. The work for one
// event does not grow with the number of nodes.
type history struct {
	clock   clock.PassiveClock
	created func(config string) time.Time

	mu sync.Mutex
	// pools decides which series exist. Asking the cache instead would let a
	// node's event bring back a series that the pool's deletion has just removed.
	pools  map[string]*poolHistory
	starts map[types.UID]startTimes
}

type poolHistory struct {
	pool *mcfgv1.MachineConfigPool
	// reached is the last name in status.configuration, which is blank at times.
	reached string

	rollouts, drains, reboots prometheus.Histogram
	rollbacks                 prometheus.Counter
}

// startTimes say since when this manager has seen a node in states for which the
// Node has no timestamp. Each is zero outside its state.
type startTimes struct {
	reboot, drift, failure time.Time
	// inherited says that the reboot had begun earlier, and so cannot be timed.
	inherited bool
}

func newHistory(clock clock.PassiveClock, created func(config string) time.Time) *history {
	return &history{clock: clock, created: created, pools: map[string]*poolHistory{}, starts: map[types.UID]startTimes{}}
}

func newPoolHistory(name string) *poolHistory {
	labels := prometheus.Labels{"pool": name}
	histogram := func(name, help string, buckets ...float64) prometheus.Histogram {
		return prometheus.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, ConstLabels: labels, Buckets: buckets})
	}
	const minute, hour = 60, 3600
	return &poolHistory{
		rollouts: histogram("machinist_rollout_duration_seconds", "Time from a pool's new target until all its nodes were ready at it.",
			10, minute, 5*minute, 15*minute, 30*minute, hour, 2*hour, 4*hour, 8*hour, 24*hour, 72*hour, 168*hour),
		drains: histogram("machinist_drain_duration_seconds", "Time from the start of a drain until the node was empty.",
			5, 15, 30, minute, 2*minute, 5*minute, 10*minute, 30*minute, hour, 4*hour),
		reboots: histogram("machinist_reboot_duration_seconds", "Time from a daemon's announcing a reboot until it reported back.",
			15, 30, minute, 90, 2*minute, 3*minute, 5*minute, 10*minute, 20*minute, hour),
		rollbacks: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "machinist_rollbacks_total", Help: "Configs that nodes have rolled back.", ConstLabels: labels,
		}),
	}
}

func (h *history) report(out sink) {
	h.mu.Lock()
	pools := slices.Collect(maps.Values(h.pools))
	h.mu.Unlock()
	for _, p := range pools {
		for _, metric := range []prometheus.Metric{p.rollouts, p.drains, p.reboots, p.rollbacks} {
			out <- metric
		}
	}
}

func (h *history) currentStarts() map[types.UID]startTimes {
	h.mu.Lock()
	defer h.mu.Unlock()
	return maps.Clone(h.starts)
}

func (h *history) poolChanged(before, after *mcfgv1.MachineConfigPool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if after == nil {
		delete(h.pools, before.Name)
		return
	}
	if before == nil {
		h.pools[after.Name] = newPoolHistory(after.Name)
	}
	p, reached := h.pools[after.Name], after.Status.Configuration.Name
	p.pool = after
	if reached == "" || reached == p.reached {
		return
	}
	if p.reached != "" && after.Status.MachineCount > 0 && before.Status.Conditions.IsFalse(mcfgv1.PoolUpdated) {
		// Read the start from the cluster, because a rollout often reboots the leader's node.
		// Both times can be too early: a cordon also makes Updated false, and a revert goes
		// back to an old config. So take the later one.
		outdated := before.Status.Conditions.Get(mcfgv1.PoolUpdated).LastTransitionTime.Time
		h.observe(p.rollouts, later(outdated, h.created(reached)))
	}
	p.reached = reached
}

func (h *history) nodeChanged(before, after *corev1.Node) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if after == nil {
		delete(h.starts, before.UID)
		return
	}
	is, last := protocol.Of(after), h.starts[after.UID]
	if next := last.next(is, before == nil, h.clock.Now()); next == (startTimes{}) {
		delete(h.starts, after.UID)
	} else {
		h.starts[after.UID] = next
	}
	if before == nil {
		return
	}

	was := protocol.Of(before)
	drained := was.Draining() && !is.Draining() && (is.Drained() || is.DrainedForMaintenance())
	// A daemon that could not start the reboot fails with no phase.
	rebooted := rebooting(was) && !rebooting(is) && !last.inherited && (is.Phase != "" || !is.Failed())
	rolledBack := is.Rollback.ID != "" && is.Rollback.ID != was.Rollback.ID
	if !drained && !rebooted && !rolledBack {
		return
	}
	var pools []mcfgv1.MachineConfigPool
	for _, p := range h.pools {
		pools = append(pools, *p.pool)
	}
	p := h.pools[poolspec.NewResolver(pools).Assign(after).Pool]
	if p == nil {
		return
	}
	if drained {
		h.observe(p.drains, was.DrainStarted)
	}
	if rebooted {
		h.observe(p.reboots, last.reboot)
	}
	if rolledBack {
		p.rollbacks.Inc()
	}
}

// observe allows for a start that a former leader took from a faster clock.
func (h *history) observe(histogram prometheus.Histogram, start time.Time) {
	histogram.Observe(max(h.clock.Since(start), 0).Seconds())
}

func (o startTimes) next(n protocol.Node, isFirstEvent bool, now time.Time) startTimes {
	since := func(start time.Time, inState bool) time.Time {
		if !inState {
			return time.Time{}
		}
		return cmp.Or(start, now)
	}
	return startTimes{
		reboot:    since(o.reboot, rebooting(n)),
		drift:     since(o.drift, n.Drift != "" && n.Drift != machinistv1.DriftIgnore),
		failure:   since(o.failure, n.Failed()),
		inherited: rebooting(n) && (isFirstEvent || o.inherited),
	}
}

func rebooting(n protocol.Node) bool {
	activity, _ := status.ActivityOf(n)
	return activity == status.ActivityRebooting
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
