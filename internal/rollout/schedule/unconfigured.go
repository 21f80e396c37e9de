package schedule

import (
	"slices"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
)

// unconfigured reports whether the node has had the unconfigured taint since it
// registered, and so runs no workload. Tainting a node later buys no way past the
// budget. Neither does it in the control plane, where etcd runs whatever the taints.
func (p Pool) unconfigured(n Node) bool {
	return n.IsNew() && !p.InControlPlane(n.Name) && !p.Forecasts[n.Name].Occupied
}

// NewestProved returns the config for unconfigured nodes, or none if the pool has
// proved none. It passes over those that no node runs any more, as they were reverted.
func (p Pool) NewestVerified() string {
	if p.Target != "" && p.Canary.HaltOf(p.Target) == nil && !p.NeedsCanaries() {
		return p.Target
	}
	proved := slices.DeleteFunc(slices.Clone(p.Canary.Verified), func(config string) bool { return config == p.DeletedConfig })
	for _, config := range proved {
		if slices.ContainsFunc(p.Nodes, func(n Node) bool { return n.Membership == Member && n.Current == config }) {
			return config
		}
	}
	if len(proved) == 0 {
		return ""
	}
	return proved[0]
}

// configFor returns where an unconfigured node may be sent now, if anywhere. In a
// pool that has proved nothing, it has to be a canary.
func (l *scheduler) configFor(n Node) string {
	if l.stopped() || l.pool.Target == "" || n.Membership != Member {
		return ""
	}
	if l.proved == nil {
		l.proved = new(l.pool.NewestVerified())
	}
	if *l.proved == "" && l.letIn(n) {
		return l.pool.Target
	}
	return *l.proved
}

// awaitsProvisioning leaves out an unhealthy node, which could not confirm a trial.
func (p Pool) awaitsProvisioning(n Node) bool {
	return p.unconfigured(n) && n.Announced() && n.Ready() && !n.Removing && !p.adoptable(n)
}

// provision admits the unconfigured nodes.
func (a *admission) provision() {
	for _, n := range a.idle {
		if !a.pool.awaitsProvisioning(n) || a.admitted[n.Name] || a.requested(n) || len(a.holders) >= MaxSlots {
			continue
		}
		if config := a.configFor(n); config != "" {
			a.admitted[n.Name] = true
			a.send(a.take(n, mcfgv1.SlotProvisioning), config)
		}
	}
}

// steerProvisioning lets a node finish with a config that is still good, and turns
// it away from any other.
func (l *scheduler) steerProvisioning(h *holder) {
	good := slices.Contains(l.pool.Canary.Verified, h.Desired) || (h.Desired == l.pool.Target && !l.halted())
	if h.Membership == Moved || (h.started() && (!h.MidUpdate() || h.Begun() || l.pool.Target == "" || (good && !h.Failed()))) {
		l.withdraw(h)
		return
	}
	switch config := l.configFor(h.Node); {
	case config != "" && (!h.started() || config != h.Desired):
		l.send(h, config)
	case h.changing() && !good:
		l.send(h, h.Current)
	default:
		l.withdraw(h)
	}
}

// untaint lets pods onto the nodes that have reached a good config.
func (a *admission) untaint() {
	for _, n := range a.idle {
		good := n.Current == a.pool.Target || (n.Sequence > 0 && slices.Contains(a.pool.Canary.Verified, n.Current))
		if n.Unconfigured && n.Done() && n.Healthy() && good {
			a.orderFor(n.Name).Untaint = true
			a.admitted[n.Name] = a.pool.unconfigured(n)
		}
	}
}
