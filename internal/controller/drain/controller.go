// Package drain drains and uncordons nodes, for their daemons and for maintenance.
//
// Every write here carries the Node's resourceVersion, so each answers exactly
// the request that was read, and a cordon is marked as ours only if it is.
package drain

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/poolspec"
	"github.com/machinist-dev/machinist/internal/kube"
	"github.com/machinist-dev/machinist/internal/kube/evict"
	"github.com/machinist-dev/machinist/internal/kube/install"
	"github.com/machinist-dev/machinist/internal/kube/message"
	"github.com/machinist-dev/machinist/internal/kube/nodecache"
	"github.com/machinist-dev/machinist/internal/kube/requeue"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/internal/rollout/schedule"
)

type reconciler struct {
	client    client.Client
	live      client.Reader
	recorder  events.EventRecorder
	evictor   evict.Evictor
	snapshots *snapshotReader
	lanes     *requeue.Lanes
	maxPoll   time.Duration
}

// workers is how many nodes are reconciled at once, and perPool how many of one pool. A
// pool whose evictions hang thus leaves workers for the others.
const workers, perPool = 96, 32

// Setup adds the controller to a manager whose pods run in namespace. An unfinished
// drain is reconciled at least every maxPoll.
func Setup(mgr ctrl.Manager, namespace string, maxPoll time.Duration) error {
	clientset, err := kubernetes.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return fmt.Errorf("making the eviction client: %w", err)
	}
	r := &reconciler{
		client:    mgr.GetClient(),
		live:      mgr.GetAPIReader(),
		recorder:  mgr.GetEventRecorder("machinist-drain"),
		snapshots: &snapshotReader{cached: mgr.GetClient(), live: mgr.GetAPIReader(), lock: make(chan struct{}, 1)},
		lanes:     requeue.NewLanes(perPool),
		maxPoll:   maxPoll,
		evictor: evict.Evictor{
			Client: clientset,
			// A manager that evicted itself might find no node to come back on,
			// and nobody would finish the drain.
			SparedNamespace: namespace,
			SparedLabels:    labels.SelectorFromSet(labels.Merge(labels.Set(install.Labels()), labels.Set{"app.kubernetes.io/component": "manager"})),
		},
	}
	markedNodes := nodecache.NodesWhere(r.client, func(node *corev1.Node) bool { return marked(protocol.Of(node)) })
	return ctrl.NewControllerManagedBy(mgr).
		Named("drain").
		For(&corev1.Node{}, requeue.Updates(hasNewTask)).
		Watches(&mcfgv1.MachineConfigPool{}, handler.EnqueueRequestsFromMapFunc(markedNodes), builder.WithPredicates(predicate.Funcs{
			// Only a pool that goes, or selects other nodes, can leave a drain without a pool.
			CreateFunc: func(event.CreateEvent) bool { return false },
			UpdateFunc: predicate.GenerationChangedPredicate{}.Update,
		})).
		WatchesRawSource(r.lanes).
		WithOptions(requeue.API().Options(workers)).
		Complete(requeue.Quietly(r))
}

func hasNewTask(oldNode, newNode *corev1.Node) bool {
	before, after := protocol.Of(oldNode), protocol.Of(newNode)
	// Our own reports must not start the next reconcile early.
	before.DrainProgress = after.DrainProgress
	before.OutOfLoadBalancers = before.OutOfLoadBalancers || after.OutOfLoadBalancers
	if after.OwnCordon && !before.OwnCordon {
		before.Cordoned, before.OwnCordon = after.Cordoned, true
	}
	changed := before != after || !maps.Equal(protocol.LabelsOfOthers(oldNode), protocol.LabelsOfOthers(newNode))
	return changed && (taskOf(after) != none || marked(after))
}

// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=machineconfigpools,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups="",resources=pods,verbs=list
// +kubebuilder:rbac:groups="",resources=pods/eviction,verbs=create
// +kubebuilder:rbac:groups="",resources=persistentvolumeclaims;persistentvolumes,verbs=get
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=list
// +kubebuilder:rbac:groups=machinist.dev,resources=rolloutpolicies,verbs=get
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	node := &corev1.Node{}
	if err := r.client.Get(ctx, req.NamespacedName, node, client.UnsafeDisableDeepCopy); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	n := protocol.Of(node)
	pools, err := nodecache.Pools(ctx, r.client)
	if err != nil || (taskOf(n) == none && !lostPool(pools, node, n)) {
		return ctrl.Result{}, err
	}
	result, err := r.lanes.Run(poolspec.NewResolver(pools).Assign(node).Pool, req, func() (ctrl.Result, error) {
		wait, err := r.runTask(ctx, node.DeepCopy(), n)
		return ctrl.Result{RequeueAfter: min(wait, r.maxPoll)}, err
	})
	return result, client.IgnoreNotFound(err)
}

// runTask takes a node from the cache. It returns the time until the next reconcile, or zero.
func (r *reconciler) runTask(ctx context.Context, node *corev1.Node, n protocol.Node) (time.Duration, error) {
	if taskOf(n) == drain && n.Cordoned {
		// An eviction has no precondition on the Node and cannot be taken back, so the
		// request must still be there. The first time, the write of the cordon checks that.
		node = &corev1.Node{}
		if err := r.live.Get(ctx, client.ObjectKey{Name: n.Name}, node); err != nil {
			return 0, err
		}
		n = protocol.Of(node)
	}
	task := taskOf(n)
	switch {
	case task == answerUncordon:
		return 0, r.patch(ctx, node, answerDaemon)
	case task == release:
		return 0, r.release(ctx, node, n)
	case task == rejoin:
		return 0, r.patch(ctx, node, protocol.RejoinLoadBalancers)
	case task == none && !endsWithPool(n):
		return 0, nil
	}

	permitsDrain := func(pool mcfgv1.MachineConfigPool) bool { return schedule.MayDrain(pool.Status.Slots, n) }
	switch t, err := r.snapshots.read(ctx); {
	case err != nil:
		return 0, err
	case lostPool(t.pools, node, n):
		return 0, r.release(ctx, node, n)
	case task == drain && slices.ContainsFunc(t.pools, permitsDrain):
		return r.drain(ctx, node, n, t)
	case uncordonedByOthers(n):
		return 0, r.patch(ctx, node, protocol.RejoinLoadBalancers)
	case task == drain && n.OwnCordon:
		// A drain that is suspended for the quorum goes on with no change to the Node.
		return blockedInterval, nil
	default:
		// A slot that is granted later changes the Node, which brings us back.
		return 0, nil
	}
}

// release ends a drain. Anyone else's cordon stays.
func (r *reconciler) release(ctx context.Context, node *corev1.Node, n protocol.Node) error {
	err := r.patch(ctx, node, func(node *corev1.Node) {
		protocol.UncordonNode(node)
		if n.Drain != "" && !n.Drain.IsDrain() {
			answerDaemon(node)
		}
		if protocol.Of(node).OnlyDoneLeft() {
			// This spares the node a write of its own.
			protocol.Untaint(node)
			protocol.Unprotect(node)
		}
	})
	if err == nil && n.OwnCordon {
		logf.FromContext(ctx).Info("Lifted the cordon")
	}
	return err
}

// patch stores what edit changes on node, if anything.
func (r *reconciler) patch(ctx context.Context, node *corev1.Node, edit func(*corev1.Node)) error {
	before := node.DeepCopy()
	edit(node)
	if equality.Semantic.DeepEqual(before, node) {
		return nil
	}
	if err := kube.Patch(ctx, r.client, before, node); err != nil {
		return fmt.Errorf("patching the node: %w", err)
	}
	return nil
}

func (r *reconciler) event(ctx context.Context, node *corev1.Node, kind, reason, note string) {
	logf.FromContext(ctx).Info(note)
	r.recorder.Eventf(node, nil, kind, reason, "Drain", "%s", message.Note(note))
}
