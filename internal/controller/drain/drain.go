package drain

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machinist-dev/machinist/internal/kube/evict"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// drain takes a drain as far as it can go now: the cordon, the delay, the pods, and then their volumes.
func (r *reconciler) drain(ctx context.Context, node *corev1.Node, t snapshot) (ctrl.Result, error) {
	n, now := protocol.Of(node), time.Now()
	if n.Drained() || n.DrainedForMaintenance() {
		return ctrl.Result{}, r.patch(ctx, node, func() { answerDrain(node) })
	}
	p := t.policyFor(n)
	s := timingOf(node, p, now)
	delay, delayed := s.delay(now)
	err := r.patch(ctx, node, func() {
		s.record(node)
		protocol.CordonNode(node)
		// The only node keeps its pods, and no other could take their traffic.
		if !t.alone {
			protocol.LeaveLoadBalancers(node)
		}
		if delayed {
			delay.record(node)
		}
	})
	if err != nil {
		return ctrl.Result{}, err
	}
	if !n.Cordoned {
		logf.FromContext(ctx).Info("Cordoned the node to drain it")
	}
	if delayed {
		return ctrl.Result{RequeueAfter: delay.next}, nil
	}
	// The cache drops a Node's volumes, but this one was read live or has come back from the patch.
	return r.evict(ctx, evict.Drain{Node: node, EvictFrom: s.evictFrom, WaitFor: p.waitFor, OnlyWait: t.alone}, s, p.err)
}

// evict evicts, unless the policy is invalid, and answers the drain once nothing is left to wait for.
func (r *reconciler) evict(ctx context.Context, d evict.Drain, s timing, policyErr error) (ctrl.Result, error) {
	node, now, err := d.Node, time.Now(), policyErr
	var pods evict.Result
	if err == nil {
		pods, err = r.evictor.Pass(ctx, d, now)
	}
	if err != nil {
		return ctrl.Result{}, errors.Join(err, r.report(ctx, node, progress{blocked: []string{err.Error()}, detachingSince: s.detachingSince}))
	}
	var volumes []string
	if pods.Empty() && !d.OnlyWait {
		if volumes, err = r.evictor.Detaching(ctx, node, pods.Staying); err != nil {
			// The wait is bounded, which a retry of the lookup would not be.
			logf.FromContext(ctx).Error(err, "Cannot tell which volumes stay on the node")
		}
	}
	if state := s.after(pods, volumes, now); state.next > 0 {
		if err := r.report(ctx, node, state); err != nil {
			return ctrl.Result{}, err
		}
		return ctrl.Result{RequeueAfter: state.next}, nil
	}
	if err := r.patch(ctx, node, func() { answerDrain(node) }); err != nil {
		return ctrl.Result{}, err
	}
	r.leftoverEvents(ctx, node, pods.Left, volumes)
	r.endEvent(ctx, node, d.OnlyWait, now.Sub(s.started))
	return ctrl.Result{}, nil
}

func (r *reconciler) report(ctx context.Context, node *corev1.Node, p progress) error {
	wasBlocked := protocol.DrainStatusOf(node).DrainBlocked != ""
	err := r.patch(ctx, node, func() { p.record(node) })
	if err == nil && len(p.blocked) > 0 && !wasBlocked {
		r.event(ctx, node, corev1.EventTypeWarning, "DrainBlocked", "The drain is held up: "+text(p.blocked))
	}
	return err
}

func (r *reconciler) leftoverEvents(ctx context.Context, node *corev1.Node, pods, volumes []string) {
	if len(pods) > 0 {
		r.event(ctx, node, corev1.EventTypeNormal, "PodsLeft", "The drain ended with pods on the node: "+text(pods))
	}
	if len(volumes) > 0 {
		r.event(ctx, node, corev1.EventTypeWarning, "VolumesStillAttached", "The drain has stopped waiting for these volumes to detach: "+text(volumes))
	}
}

func (r *reconciler) endEvent(ctx context.Context, node *corev1.Node, alone bool, took time.Duration) {
	switch {
	case alone:
		r.event(ctx, node, corev1.EventTypeNormal, "DrainSkipped", "The cluster has no other node, so no pod was evicted")
	case took >= slowDrain:
		r.event(ctx, node, corev1.EventTypeNormal, "Drained", "Drained the node in "+took.Truncate(time.Second).String())
	default:
		logf.FromContext(ctx).Info("Drained the node")
	}
}
