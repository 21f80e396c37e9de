package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/kube/nodecache"
)

// terms are what every drain depends on. They are not to be changed.
type terms struct {
	pools []mcfgv1.MachineConfigPool
	// policies has the policy of each pool with slots.
	policies map[string]policy
	// alone says that the cluster has one Node.
	alone bool
}

// ledgers reads the terms from the API server, once for all the drains that wait for them.
type ledgers struct {
	cached, live client.Reader

	// begun counts the reads that have been started.
	begun atomic.Int64
	// turn is a lock on the rest that a context can give up waiting for.
	turn chan struct{}
	// last is what the read with that number found.
	last   terms
	number int64
	// pair is two Nodes that have been seen.
	pair [2]client.ObjectKey
}

func newLedgers(cached, live client.Reader) *ledgers {
	return &ledgers{cached: cached, live: live, turn: make(chan struct{}, 1)}
}

// read returns terms that are no older than the call.
func (l *ledgers) read(ctx context.Context) (terms, error) {
	tooOld := l.begun.Load()
	select {
	case <-ctx.Done():
		return terms{}, ctx.Err()
	case l.turn <- struct{}{}:
	}
	defer func() { <-l.turn }()
	if l.number <= tooOld {
		number := l.begun.Add(1)
		t, err := l.fetch(ctx)
		if err != nil {
			return terms{}, err
		}
		l.last, l.number = t, number
	}
	return l.last, nil
}

func (l *ledgers) fetch(ctx context.Context) (t terms, err error) {
	if t.pools, err = l.pools(ctx); err != nil {
		return terms{}, err
	}
	t.policies = map[string]policy{}
	for i := range t.pools {
		if pool := &t.pools[i]; len(pool.Status.Slots) > 0 {
			t.policies[pool.Name] = l.policy(ctx, pool)
		}
	}
	t.alone, err = l.alone(ctx)
	return t, err
}

// pools takes them from the cache if the API server has the same versions. A full
// ledger is large, and is read many times between two changes.
func (l *ledgers) pools(ctx context.Context) ([]mcfgv1.MachineConfigPool, error) {
	var versions metav1.PartialObjectMetadataList
	versions.SetGroupVersionKind(mcfgv1.GroupVersion.WithKind("MachineConfigPoolList"))
	if err := l.live.List(ctx, &versions); err != nil {
		return nil, fmt.Errorf("listing pools: %w", err)
	}
	cached, err := nodecache.Pools(ctx, l.cached)
	if err != nil {
		return nil, err
	}
	outdated := func(pool mcfgv1.MachineConfigPool) bool {
		return !slices.ContainsFunc(versions.Items, func(v metav1.PartialObjectMetadata) bool {
			return v.Name == pool.Name && v.ResourceVersion == pool.ResourceVersion
		})
	}
	if len(cached) != len(versions.Items) || slices.ContainsFunc(cached, outdated) {
		return nodecache.Pools(ctx, l.live)
	}
	return cached, nil
}

func (l *ledgers) policy(ctx context.Context, pool *mcfgv1.MachineConfigPool) policy {
	stored := &machinistv1.RolloutPolicy{}
	switch err := l.live.Get(ctx, client.ObjectKey{Name: pool.Name}, stored); {
	case client.IgnoreNotFound(err) != nil:
		return policy{err: err}
	case err != nil && pool.Status.DependencyOn(mcfgv1.DependsOnPolicy).Kind != "":
		// The pool's status drops the policy once it counts as deleted on purpose.
		return policy{err: errors.New("it is missing, so the pods to wait for are not known")}
	}
	return policyFrom(stored.Spec)
}

func (l *ledgers) alone(ctx context.Context) (bool, error) {
	// The cache settles it cheaply in any larger cluster. If it is wrong there,
	// the cost is an eviction that was not needed.
	cached := func(key client.ObjectKey) bool {
		return l.cached.Get(ctx, key, &corev1.Node{}, client.UnsafeDisableDeepCopy) == nil
	}
	if cached(l.pair[0]) && cached(l.pair[1]) {
		return false, nil
	}
	var nodes corev1.NodeList
	if err := l.live.List(ctx, &nodes, client.Limit(2)); err != nil {
		return false, fmt.Errorf("counting nodes: %w", err)
	}
	if len(nodes.Items) < 2 {
		return true, nil
	}
	l.pair = [2]client.ObjectKey{{Name: nodes.Items[0].Name}, {Name: nodes.Items[1].Name}}
	return false, nil
}
