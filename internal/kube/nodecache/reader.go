package nodecache

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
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
		informer, err := r.cache.GetInformer(ctx, &corev1.Node{})
		if err != nil {
			return err
		}
		// The informer's own resourceVersion runs ahead of what can be read from its store.
		seen := informer.(toolscache.SharedInformer).GetStore().LastStoreSyncResourceVersion
		if reached(seen(), part.ResourceVersion) || (page.Continue == "" && catchesUp(ctx, seen, part.ResourceVersion)) {
			return r.cache.List(ctx, nodes, client.UnsafeDisableDeepCopy)
		}
		page.Continue = part.Continue
	}
}

func catchesUp(ctx context.Context, seen func() string, wanted string) bool {
	last, moved := seen(), time.Now()
	err := wait.PollUntilContextTimeout(ctx, poll, maxWait, false, func(context.Context) (bool, error) {
		if now := seen(); now != last {
			last, moved = now, time.Now()
		}
		return reached(last, wanted) || time.Since(moved) >= idleTimeout, nil
	})
	return err == nil && reached(last, wanted)
}

// reached is false for versions that cannot be compared, which leaves the list to be read.
func reached(seen, wanted string) bool {
	order, err := resourceversion.CompareResourceVersion(seen, wanted)
	return err == nil && order >= 0
}
