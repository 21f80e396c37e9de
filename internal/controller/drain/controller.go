// Package drain answers the daemons' requests to drain and uncordon their nodes.
//
// Every write here carries the Node's resourceVersion, so each answers exactly
// the request that was read, and a cordon is marked as ours only if it is.
package drain

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/budget"
	"github.com/machinist-dev/machinist/internal/eviction"
	"github.com/machinist-dev/machinist/internal/message"
	"github.com/machinist-dev/machinist/internal/nodestate"
)

const (
	// Pods are not cached, so a drain polls: briskly while pods are shutting
	// down, and gently while all that remain are blocked.
	leavingInterval = 500 * time.Millisecond
	blockedInterval = 3 * time.Second

	maxBlockedText = 2000
)

type reconciler struct {
	client   client.Client
	live     client.Reader
	recorder events.EventRecorder
	evictor  eviction.Evictor
}

// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=machineconfigpools,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups="",resources=pods,verbs=list
// +kubebuilder:rbac:groups="",resources=pods/eviction,verbs=create
// +kubebuilder:rbac:groups=apps,resources=daemonsets,verbs=get
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	node := &corev1.Node{}
	err := r.client.Get(ctx, req.NamespacedName, node)
	if err == nil && taskOf(nodestate.Of(node)) != none {
		// An eviction has no precondition on the Node and cannot be taken back,
		// so it must not follow from a request that has since been cancelled.
		node = &corev1.Node{}
		err = r.live.Get(ctx, req.NamespacedName, node)
	}
	if err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}

	switch taskOf(nodestate.Of(node)) {
	case drain:
		return r.drain(ctx, node)
	case release:
		return ctrl.Result{}, r.release(ctx, node)
	default:
		return ctrl.Result{}, nil
	}
}

type task int

const (
	none task = iota
	drain
	release
)

func taskOf(n nodestate.Node) task {
	switch {
	case n.Excluded || n.Released() || n.Drained():
		return none
	case !n.Drain.IsDrain():
		return release
	case n.Desired == n.Current && n.Drain != nodestate.Drain(n.Desired):
		return none // The node has been called back, and its daemon has yet to notice.
	default:
		return drain
	}
}

func (r *reconciler) drain(ctx context.Context, node *corev1.Node) (ctrl.Result, error) {
	if allowed, err := r.holdsSlot(ctx, nodestate.Of(node)); err != nil || !allowed {
		return ctrl.Result{}, err
	}
	started, err := r.cordon(ctx, node)
	if err != nil {
		return ctrl.Result{}, err
	}
	if alone, err := r.alone(ctx); err != nil {
		return ctrl.Result{}, err
	} else if alone {
		return ctrl.Result{}, r.acknowledge(ctx, node, "DrainSkipped", "The cluster has no other node, so no pod was evicted")
	}

	left, err := r.evictor.Pass(ctx, node.Name, started)
	if err != nil {
		return ctrl.Result{}, errors.Join(err, r.reportBlocked(ctx, node, []string{err.Error()}))
	}
	if left.Remaining == 0 {
		return ctrl.Result{}, r.acknowledge(ctx, node, "Drained", "The node is drained")
	}
	interval := leavingInterval
	if len(left.Blocked) == left.Remaining {
		interval = blockedInterval
	}
	if err := r.reportBlocked(ctx, node, left.Blocked); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: interval}, nil
}

// holdsSlot asks the API server, as a cached ledger may show a slot that is long
// gone. A slot that is granted later changes the Node, which brings us back.
func (r *reconciler) holdsSlot(ctx context.Context, n nodestate.Node) (bool, error) {
	var pools mcfgv1.MachineConfigPoolList
	if err := r.live.List(ctx, &pools); err != nil {
		return false, fmt.Errorf("listing pools: %w", err)
	}
	for i := range pools.Items {
		if budget.MayDrain(pools.Items[i].Status.Slots, n) {
			return true, nil
		}
	}
	return false, nil
}

func (r *reconciler) alone(ctx context.Context) (bool, error) {
	// The cache settles it cheaply in any larger cluster. If it is wrong there,
	// the cost is an eviction that was not needed.
	for _, reader := range []client.Reader{r.client, r.live} {
		var nodes corev1.NodeList
		if err := reader.List(ctx, &nodes, client.Limit(2)); err != nil {
			return false, fmt.Errorf("counting nodes: %w", err)
		}
		if len(nodes.Items) > 1 {
			return false, nil
		}
	}
	return true, nil
}

// cordon keeps the node cordoned, and returns when the drain began.
func (r *reconciler) cordon(ctx context.Context, node *corev1.Node) (time.Time, error) {
	started, err := time.Parse(time.RFC3339, node.Annotations[machinistv1.DrainStartedAnnotation])
	if err != nil {
		started = time.Now().UTC().Truncate(time.Second)
	}
	wasCordoned := node.Spec.Unschedulable
	err = r.patch(ctx, node, func() {
		node.Annotations[machinistv1.DrainStartedAnnotation] = started.Format(time.RFC3339)
		if wasCordoned {
			return
		}
		node.Spec.Unschedulable = true
		node.Annotations[machinistv1.CordonedAnnotation] = "true"
		// Someone uncordoned a drained node. Pods may have come, so the answer is void.
		if n := nodestate.Of(node); n.LastDrain.IsDrain() {
			delete(node.Annotations, mcfgv1.LastAppliedDrainAnnotation)
		}
	})
	if err == nil && !wasCordoned {
		r.announce(ctx, node, corev1.EventTypeNormal, "Cordon", "Cordoned the node to drain it")
	}
	return started, err
}

func (r *reconciler) reportBlocked(ctx context.Context, node *corev1.Node, blocked []string) error {
	_, wasBlocked := node.Annotations[machinistv1.DrainBlockedAnnotation]
	text := message.Clip(message.List(blocked, "; "), maxBlockedText)
	err := r.patch(ctx, node, func() {
		node.Annotations[machinistv1.DrainBlockedAnnotation] = text
		if text == "" {
			delete(node.Annotations, machinistv1.DrainBlockedAnnotation)
		}
	})
	if err == nil && text != "" && !wasBlocked {
		r.announce(ctx, node, corev1.EventTypeWarning, "DrainBlocked", "The drain is held up: "+text)
	}
	return err
}

func (r *reconciler) acknowledge(ctx context.Context, node *corev1.Node, reason, note string) error {
	err := r.patch(ctx, node, func() { answer(node) })
	if err == nil {
		r.announce(ctx, node, corev1.EventTypeNormal, reason, note)
	}
	return err
}

// release ends a drain. Anyone else's cordon stays.
func (r *reconciler) release(ctx context.Context, node *corev1.Node) error {
	ours := metav1.HasAnnotation(node.ObjectMeta, machinistv1.CordonedAnnotation)
	err := r.patch(ctx, node, func() {
		answer(node)
		delete(node.Annotations, machinistv1.CordonedAnnotation)
		if ours {
			node.Spec.Unschedulable = false
		}
	})
	if err == nil && ours {
		r.announce(ctx, node, corev1.EventTypeNormal, "Uncordon", "Lifted the cordon")
	}
	return err
}

func answer(node *corev1.Node) {
	node.Annotations[mcfgv1.LastAppliedDrainAnnotation] = node.Annotations[mcfgv1.DesiredDrainAnnotation]
	delete(node.Annotations, machinistv1.DrainStartedAnnotation)
	delete(node.Annotations, machinistv1.DrainBlockedAnnotation)
}

// patch stores what edit changes on node, if anything.
func (r *reconciler) patch(ctx context.Context, node *corev1.Node, edit func()) error {
	before := node.DeepCopy()
	edit()
	if equality.Semantic.DeepEqual(before, node) {
		return nil
	}
	if err := r.client.Patch(ctx, node, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("patching the node: %w", err)
	}
	return nil
}

func (r *reconciler) announce(ctx context.Context, node *corev1.Node, kind, reason, note string) {
	logf.FromContext(ctx).Info(note)
	r.recorder.Eventf(node, nil, kind, reason, "Drain", "%s", message.Note(note))
}
