// Package drain drains and uncordons nodes, for their daemons and for maintenance.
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
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/eviction"
	"github.com/machinist-dev/machinist/internal/labelselector"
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
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=list
// +kubebuilder:rbac:groups=machinist.dev,resources=rolloutpolicies,verbs=get
// +kubebuilder:rbac:groups=apps,resources=daemonsets,verbs=get
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	node, pools, err := look(ctx, r.client, req.Name)
	if err == nil && (taskOf(nodestate.Of(node)) != none || abandoned(pools, node)) {
		// An eviction has no precondition on the Node and cannot be taken back, so
		// it must not follow from a request or a slot that has since gone.
		node, pools, err = look(ctx, r.live, req.Name)
	}
	if err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}

	n := nodestate.Of(node)
	switch task := taskOf(n); {
	case task == answerUncordon:
		return ctrl.Result{}, r.patch(ctx, node, func() { answerDaemon(node) })
	case task == release || abandoned(pools, node):
		return ctrl.Result{}, r.release(ctx, node)
	case task == drain && mayDrain(pools, n):
		return r.drain(ctx, node, pools)
	default:
		// A slot that is granted later changes the Node, which brings us back.
		return ctrl.Result{}, nil
	}
}

// look reads a node, and the pools unless no drain concerns it.
func look(ctx context.Context, from client.Reader, name string) (*corev1.Node, []mcfgv1.MachineConfigPool, error) {
	node := &corev1.Node{}
	if err := from.Get(ctx, client.ObjectKey{Name: name}, node); err != nil || !concerns(nodestate.Of(node)) {
		return node, nil, err
	}
	var pools mcfgv1.MachineConfigPoolList
	if err := from.List(ctx, &pools, client.UnsafeDisableDeepCopy); err != nil {
		return nil, nil, fmt.Errorf("listing pools: %w", err)
	}
	return node, pools.Items, nil
}

func (r *reconciler) drain(ctx context.Context, node *corev1.Node, pools []mcfgv1.MachineConfigPool) (ctrl.Result, error) {
	if n := nodestate.Of(node); n.Drained() || n.Emptied() {
		return ctrl.Result{}, r.patch(ctx, node, func() { answerDrain(node) })
	}
	started, err := r.cordon(ctx, node)
	if err != nil {
		return ctrl.Result{}, err
	}
	alone, err := r.alone(ctx)
	if err != nil {
		return ctrl.Result{}, err
	}
	var left eviction.Result
	waitFor, err := r.waitFor(ctx, nodestate.Of(node), pools)
	if err == nil {
		left, err = r.evictor.Pass(ctx, eviction.Drain{Node: node.Name, Started: started, WaitFor: waitFor, OnlyWait: alone})
	}
	switch {
	case err != nil:
		return ctrl.Result{}, errors.Join(err, r.reportBlocked(ctx, node, []string{err.Error()}))
	case left.Remaining == 0 && alone:
		return ctrl.Result{}, r.acknowledge(ctx, node, "DrainSkipped", "The cluster has no other node, so no pod was evicted")
	case left.Remaining == 0:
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

// waitFor returns the waitForPods of each pool that has a slot for the node. One
// that makes no sense stops the drain, as it may be meant for any pod.
func (r *reconciler) waitFor(ctx context.Context, n nodestate.Node, pools []mcfgv1.MachineConfigPool) ([]labels.Selector, error) {
	var selectors []labels.Selector
	for i := range pools {
		if !hasSlot(&pools[i], n) {
			continue
		}
		policy := &machinistv1.RolloutPolicy{}
		if err := r.live.Get(ctx, client.ObjectKey{Name: pools[i].Name}, policy); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading RolloutPolicy %s: %w", pools[i].Name, err)
		}
		selector, err := labelselector.Parse("spec.waitForPods", policy.Spec.WaitForPods)
		if err != nil {
			return nil, fmt.Errorf("RolloutPolicy %s: %w", policy.Name, err)
		}
		selectors = append(selectors, selector)
	}
	return selectors, nil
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
		// Someone may have uncordoned a drained node, and pods have come.
		voidAnswers(node)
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
	err := r.patch(ctx, node, func() { answerDrain(node) })
	if err == nil {
		r.announce(ctx, node, corev1.EventTypeNormal, reason, note)
	}
	return err
}

// release ends a drain. Anyone else's cordon stays.
func (r *reconciler) release(ctx context.Context, node *corev1.Node) error {
	ours := metav1.HasAnnotation(node.ObjectMeta, machinistv1.CordonedAnnotation)
	err := r.patch(ctx, node, func() {
		voidAnswers(node)
		if request := nodestate.Of(node).Drain; request != "" && !request.IsDrain() {
			answerDaemon(node)
		}
		forgetProgress(node)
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
