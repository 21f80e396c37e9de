// Package drain drains and uncordons nodes, for their daemons and for maintenance.
//
// Every write here carries the Node's resourceVersion, so each answers exactly
// the request that was read, and a cordon is marked as ours only if it is.
package drain

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machinist-dev/machinist/internal/config/poolspec"
	"github.com/machinist-dev/machinist/internal/kube"
	"github.com/machinist-dev/machinist/internal/kube/evict"
	"github.com/machinist-dev/machinist/internal/kube/message"
	"github.com/machinist-dev/machinist/internal/kube/nodecache"
	"github.com/machinist-dev/machinist/internal/kube/requeue"
	"github.com/machinist-dev/machinist/internal/protocol"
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
	pools, err := nodecache.Pools(ctx, r.client)
	if err != nil || (taskOf(protocol.Of(node)) == none && !abandoned(pools, node)) {
		return ctrl.Result{}, err
	}
	result, err := r.lanes.Run(poolspec.NewResolver(pools).Assign(node).Pool, req, func() (ctrl.Result, error) {
		result, err := r.runTask(ctx, node.DeepCopy())
		return ctrl.Result{RequeueAfter: min(result.RequeueAfter, r.maxPoll)}, err
	})
	return result, client.IgnoreNotFound(err)
}

// runTask takes a node from the cache.
func (r *reconciler) runTask(ctx context.Context, node *corev1.Node) (ctrl.Result, error) {
	if n := protocol.Of(node); taskOf(n) == drain && n.Cordoned {
		// An eviction has no precondition on the Node and cannot be taken back, so it must not
		// follow from a request that has since gone. The first time, the cordon's write proves that.
		node = &corev1.Node{}
		if err := r.live.Get(ctx, client.ObjectKey{Name: n.Name}, node); err != nil {
			return ctrl.Result{}, err
		}
	}
	n := protocol.Of(node)
	switch task := taskOf(n); {
	case task == answerUncordon:
		return ctrl.Result{}, r.patch(ctx, node, func() { answerDaemon(node) })
	case task == release:
		return ctrl.Result{}, r.release(ctx, node)
	case task == rejoin:
		return ctrl.Result{}, r.rejoin(ctx, node)
	case task == none && !abandonable(n):
		return ctrl.Result{}, nil
	}

	switch t, err := r.snapshots.read(ctx); {
	case err != nil:
		return ctrl.Result{}, err
	case abandoned(t.pools, node):
		return ctrl.Result{}, r.release(ctx, node)
	case taskOf(n) == drain && mayDrain(t.pools, n):
		return r.drain(ctx, node, t)
	case uncordonedByOthers(n):
		return ctrl.Result{}, r.rejoin(ctx, node)
	case taskOf(n) == drain && n.OwnCordon:
		// A drain that is suspended for the quorum goes on with no change to the Node.
		return ctrl.Result{RequeueAfter: blockedInterval}, nil
	default:
		// A slot that is granted later changes the Node, which brings us back.
		return ctrl.Result{}, nil
	}
}

// release ends a drain. Anyone else's cordon stays.
func (r *reconciler) release(ctx context.Context, node *corev1.Node) error {
	ours := protocol.DrainStatusOf(node).OwnCordon
	err := r.patch(ctx, node, func() {
		protocol.UncordonNode(node)
		if request := protocol.Of(node).Drain; request != "" && !request.IsDrain() {
			answerDaemon(node)
		}
		if protocol.Of(node).OnlyDoneLeft() {
			// This spares the node a write of its own.
			protocol.Untaint(node)
			protocol.Unprotect(node)
		}
	})
	if err == nil && ours {
		logf.FromContext(ctx).Info("Lifted the cordon")
	}
	return err
}

func (r *reconciler) rejoin(ctx context.Context, node *corev1.Node) error {
	return r.patch(ctx, node, func() { protocol.RejoinLoadBalancers(node) })
}

// patch stores what edit changes on node, if anything.
func (r *reconciler) patch(ctx context.Context, node *corev1.Node, edit func()) error {
	before := node.DeepCopy()
	edit()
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
