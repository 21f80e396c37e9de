package drain

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/field"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// policy is what RolloutPolicies ask of a drain.
type policy struct {
	waitFor        []labels.Selector
	delay, timeout time.Duration
	// err says why that is not known. It stops the drain, as waitForPods may be meant for any pod.
	err error
}

func policyFrom(spec machinistv1.RolloutPolicySpec) policy {
	selector, err := field.Selector("spec.waitForPods", spec.WaitForPods)
	p := policy{waitFor: []labels.Selector{selector}, err: err}
	if spec.DrainDelay != nil {
		p.delay = spec.DrainDelay.Duration
	}
	if spec.DrainTimeout != nil {
		p.timeout = spec.DrainTimeout.Duration
	}
	return p
}

// policyFor honours the policy of each pool that has a slot for the node.
func (t snapshot) policyFor(n protocol.Node) policy {
	var all policy
	for i := range t.pools {
		pool := &t.pools[i]
		if pool.Status.SlotOf(n.Name, n.UID) == nil {
			continue
		}
		p := t.policies[pool.Name]
		if p.err != nil {
			return policy{err: fmt.Errorf("RolloutPolicy %s: %w", pool.Name, p.err)}
		}
		all.waitFor, all.delay = append(all.waitFor, p.waitFor...), max(all.delay, p.delay)
		if p.timeout > 0 && (all.timeout == 0 || p.timeout < all.timeout) {
			all.timeout = p.timeout
		}
	}
	// The only node has no traffic to hand over. One that rolls back has
	// little time before its guard reboots it with no drain at all.
	if t.alone || n.OnTrial {
		all.delay = 0
	}
	// Neither a drain for someone else's request nor one for a repair times out.
	if n.HeldBy != "" || (n.Reached() && !n.RebootDue() && n.Maintenance == "") {
		all.timeout = 0
	}
	return all
}
