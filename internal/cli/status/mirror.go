package status

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machinist-dev/machinist/internal/rollout/status"
)

// mirror follows a cluster with one watch for each kind. It outlasts an outage of
// the API server, which a rollout to the control plane may well cause.
type mirror struct {
	feeds []*feed
	// changed has a value if anything has changed since the last was taken.
	changed chan struct{}
	// refused has the error of a watch that the user may not make.
	refused chan error
}

// feed is the informer of one kind.
type feed struct {
	overviewKind
	toolscache.ListWatch
	mirror   *mirror
	client   client.WithWatch
	store    toolscache.Store
	informer toolscache.Controller
	// failure is why the last call failed, and watched whether a watch ever began.
	failure atomic.Pointer[error]
	watched atomic.Bool
}

func startMirror(ctx context.Context, c client.WithWatch) *mirror {
	// The informers' own log would tear the display. Their errors are shown there.
	ctx = logr.NewContext(ctx, logr.Discard())
	m := &mirror{changed: make(chan struct{}, 1), refused: make(chan error, 1)}
	for _, kind := range overviewKinds() {
		f := &feed{overviewKind: kind, mirror: m, client: c}
		f.ListWithContextFunc, f.WatchFuncWithContext = f.listAll, f.watchAll
		f.store, f.informer = toolscache.NewInformerWithOptions(toolscache.InformerOptions{
			ListerWatcher: f, ObjectType: kind.object, Transform: cache.TransformStripManagedFields(),
			Handler: toolscache.ResourceEventHandlerFuncs{
				AddFunc: func(any) { m.wake() }, UpdateFunc: func(_, _ any) { m.wake() }, DeleteFunc: func(any) { m.wake() },
			},
		})
		m.feeds = append(m.feeds, f)
		go f.informer.RunWithContext(ctx)
	}
	return m
}

func (m *mirror) wake() {
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

// snapshot returns no cluster until each kind has been listed, and an error for as
// long as any of them is not being followed.
func (m *mirror) snapshot() (_ *status.Cluster, lost error) {
	cluster, synced := &status.Cluster{}, true
	for _, f := range m.feeds {
		if failure := f.failure.Load(); failure != nil {
			lost = *failure
		}
		synced = f.informer.HasSynced() && synced
		for _, object := range f.store.List() {
			addToOverview(cluster, object.(runtime.Object))
		}
	}
	if !synced {
		return nil, lost
	}
	return cluster, lost
}

// IsWatchListSemanticsUnSupported has the informer list and then watch. It would
// otherwise begin with a request that older servers refuse, which is no outage.
func (*feed) IsWatchListSemanticsUnSupported() bool { return true }

func (f *feed) listAll(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	list := f.list.DeepCopyObject().(client.ObjectList)
	err := f.client.List(ctx, list, &client.ListOptions{Raw: &options, Limit: options.Limit, Continue: options.Continue})
	if err != nil {
		f.fail(ctx, err)
	}
	return list, err
}

func (f *feed) watchAll(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	events, err := f.client.Watch(ctx, f.list.DeepCopyObject().(client.ObjectList), &client.ListOptions{Raw: &options})
	if err != nil {
		f.fail(ctx, err)
		return nil, err
	}
	f.watched.Store(true)
	f.failure.Store(nil)
	return events, nil
}

func (f *feed) fail(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	err = fmt.Errorf("watching %s: %w", f.resource, err)
	f.failure.Store(&err)
	// An API server that is starting refuses everybody for a moment.
	if apierrors.IsForbidden(err) && !f.watched.Load() {
		select {
		case f.mirror.refused <- err:
		default:
		}
	}
}
