package nodecache

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// firstPage is all of a small cluster. Of a large one, only its resourceVersion is wanted.
	firstPage = 25
	// laterPages bounds the untrimmed Nodes in memory.
	laterPages = 250

	// Wait for the cache until it has not moved for idleTimeout, and for maxWait at most.
	idleTimeout = 100 * time.Millisecond
	maxWait     = 2 * time.Second
	poll        = 2 * time.Millisecond
)

// Live returns a reader whose answers are no older than the call, like the API
// server's own. The Nodes that it lists are trimmed, and must not be changed.
//
// One watch brings all Nodes' changes in order. A cache that has seen a change later
// than the resourceVersion of a list thus has all that the list has. In a rollout, or
// among many kubelets, such a change comes at once, and the rest of the list is not read.
func Live(mgr ctrl.Manager) client.Reader {
	return liveReader{Reader: mgr.GetAPIReader(), cache: mgr.GetCache()}
}

type liveReader struct {
	client.Reader
	cache cache.Cache
}

func (r liveReader) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	nodes, ok := list.(*corev1.NodeList)
	asked := (&client.ListOptions{}).ApplyOptions(opts)
	if !ok || asked.Limit != 0 || asked.LabelSelector != nil || asked.FieldSelector != nil {
		return r.Reader.List(ctx, list, opts...)
	}
	*nodes = corev1.NodeList{}
	for page := (client.ListOptions{Limit: firstPage}); ; page.Limit = laterPages {
		var part corev1.NodeList
		if err := r.Reader.List(ctx, &part, &page); err != nil {
			return err
		}
		for i := range part.Items {
			trim(&part.Items[i])
		}
		nodes.Items = append(nodes.Items, part.Items...)
		if part.Continue == "" {
			return nil
		}
		seen, err := r.progress(ctx)
		if err != nil {
			return err
		}
		if reached(seen(), part.ResourceVersion) || (page.Continue == "" && catchesUp(ctx, seen, part.ResourceVersion)) {
			return r.cache.List(ctx, nodes, client.UnsafeDisableDeepCopy)
		}
		page.Continue = part.Continue
	}
}

// progress returns a reader of the resourceVersion that the cache has come to.
func (r liveReader) progress(ctx context.Context) (func() string, error) {
	informer, err := r.cache.GetInformer(ctx, &corev1.Node{})
	if err != nil {
		return nil, err
	}
	shared, ok := informer.(toolscache.SharedInformer)
	if !ok {
		return nil, errors.New("the cache of Nodes does not say how far it has come")
	}
	// The informer's own resourceVersion runs ahead of what can be read from its store.
	return shared.GetStore().LastStoreSyncResourceVersion, nil
}

func catchesUp(ctx context.Context, seen func() string, wanted string) bool {
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	ticker := time.NewTicker(poll)
	defer ticker.Stop()
	for last, moved := seen(), time.Now(); time.Since(moved) < idleTimeout; {
		select {
		case <-ctx.Done():
			return false
		case <-ticker.C:
		}
		if now := seen(); reached(now, wanted) {
			return true
		} else if now != last {
			last, moved = now, time.Now()
		}
	}
	return false
}

// reached is false for versions that cannot be compared, which leaves the list to be read.
func reached(seen, wanted string) bool {
	order, err := resourceversion.CompareResourceVersion(seen, wanted)
	return err == nil && order >= 0
}
