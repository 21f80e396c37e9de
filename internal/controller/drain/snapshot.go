package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/field"
	"github.com/machinist-dev/machinist/internal/kube/nodecache"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// snapshot is what every drain depends on. Drains share it, and must not change it.
type snapshot struct {
	pools []mcfgv1.MachineConfigPool
	// policies has the policy of each pool with slots.
	policies map[string]policy
	// alone says that the cluster has one Node.
	alone bool
}

// policy is what RolloutPolicies ask of a drain.
type policy struct {
	waitFor        []labels.Selector
	delay, timeout time.Duration
	// err says why that is not known. It stops the drain, as waitForPods may be meant for any pod.
	err error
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

// snapshotReader reads a snapshot from the API server, once for all the drains that wait for one.
type snapshotReader struct {
	cached, live client.Reader

	// begun counts the reads that have been started.
	begun atomic.Int64
	// lock guards the fields below. It is a channel so that a context can end the wait.
	lock chan struct{}
	// last is what the read with that number found.
	last   snapshot
	number int64
	// pair is two Nodes that have been seen.
	pair [2]client.ObjectKey
}

// read returns a snapshot that is no older than the call.
func (r *snapshotReader) read(ctx context.Context) (snapshot, error) {
	tooOld := r.begun.Load()
	select {
	case <-ctx.Done():
		return snapshot{}, ctx.Err()
	case r.lock <- struct{}{}:
	}
	defer func() { <-r.lock }()
	if r.number <= tooOld {
		number := r.begun.Add(1)
		t, err := r.fetch(ctx)
		if err != nil {
			return snapshot{}, err
		}
		r.last, r.number = t, number
	}
	return r.last, nil
}

func (r *snapshotReader) fetch(ctx context.Context) (t snapshot, err error) {
	if t.pools, err = r.pools(ctx); err != nil {
		return snapshot{}, err
	}
	t.policies = map[string]policy{}
	for i := range t.pools {
		if pool := &t.pools[i]; len(pool.Status.Slots) > 0 {
			t.policies[pool.Name] = r.policy(ctx, pool)
		}
	}
	t.alone, err = r.alone(ctx)
	return t, err
}

// pools takes them from the cache if the API server has the same versions. A pool with
// many slots is large, and is read many times between two changes.
func (r *snapshotReader) pools(ctx context.Context) ([]mcfgv1.MachineConfigPool, error) {
	var versions metav1.PartialObjectMetadataList
	versions.SetGroupVersionKind(mcfgv1.GroupVersion.WithKind("MachineConfigPoolList"))
	if err := r.live.List(ctx, &versions); err != nil {
		return nil, fmt.Errorf("listing pools: %w", err)
	}
	cached, err := nodecache.Pools(ctx, r.cached)
	if err != nil {
		return nil, err
	}
	outdated := func(pool mcfgv1.MachineConfigPool) bool {
		return !slices.ContainsFunc(versions.Items, func(v metav1.PartialObjectMetadata) bool {
			return v.Name == pool.Name && v.ResourceVersion == pool.ResourceVersion
		})
	}
	if len(cached) != len(versions.Items) || slices.ContainsFunc(cached, outdated) {
		return nodecache.Pools(ctx, r.live)
	}
	return cached, nil
}

func (r *snapshotReader) policy(ctx context.Context, pool *mcfgv1.MachineConfigPool) policy {
	stored := &machinistv1.RolloutPolicy{}
	switch err := r.live.Get(ctx, client.ObjectKey{Name: pool.Name}, stored); {
	case client.IgnoreNotFound(err) != nil:
		return policy{err: err}
	case err != nil && pool.Status.DependencyOn(mcfgv1.DependsOnPolicy).Kind != "":
		// The pool's status drops the policy once it counts as deleted on purpose.
		return policy{err: errors.New("it is missing, so the pods to wait for are not known")}
	}
	selector, err := field.Selector("spec.waitForPods", stored.Spec.WaitForPods)
	return policy{
		waitFor: []labels.Selector{selector}, err: err,
		delay:   ptr.Deref(stored.Spec.DrainDelay, metav1.Duration{}).Duration,
		timeout: ptr.Deref(stored.Spec.DrainTimeout, metav1.Duration{}).Duration,
	}
}

func (r *snapshotReader) alone(ctx context.Context) (bool, error) {
	// The cache answers this cheaply in any larger cluster. If it is wrong there,
	// the cost is an eviction that was not needed.
	cached := func(key client.ObjectKey) bool {
		return r.cached.Get(ctx, key, &corev1.Node{}, client.UnsafeDisableDeepCopy) == nil
	}
	if cached(r.pair[0]) && cached(r.pair[1]) {
		return false, nil
	}
	var nodes corev1.NodeList
	if err := r.live.List(ctx, &nodes, client.Limit(2)); err != nil {
		return false, fmt.Errorf("counting nodes: %w", err)
	}
	if len(nodes.Items) < 2 {
		return true, nil
	}
	r.pair = [2]client.ObjectKey{{Name: nodes.Items[0].Name}, {Name: nodes.Items[1].Name}}
	return false, nil
}
