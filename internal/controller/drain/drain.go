package drain

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machinist-dev/machinist/internal/kube/evict"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// drain takes a drain as far as it can go now: the cordon, the delay, the pods, and then their volumes.
func (r *reconciler) drain(ctx context.Context, node *corev1.Node, n protocol.Node, t snapshot) (time.Duration, error) {
	if n.Drained() || n.DrainedForMaintenance() {
		return 0, r.patch(ctx, node, answerDrain)
	}
	p, now := t.policyFor(n), time.Now()
	s := timingOf(node, p, now)
	delay, delayed := s.delay(now)
	err := r.patch(ctx, node, func(node *corev1.Node) {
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
		return 0, err
	}
	if !n.Cordoned {
		logf.FromContext(ctx).Info("Cordoned the node to drain it")
	}
	if delayed {
		return delay.next, nil
	}
	// The cache drops a Node's volumes, but this one was read live or has come back from the patch.
	return r.evict(ctx, evict.Drain{Node: node, EvictFrom: s.evictFrom, WaitFor: p.waitFor, OnlyWait: t.alone}, s, p.err)
}

// evict evicts the pods, unless the policy is invalid. It reports the node drained once nothing is left to wait for.
func (r *reconciler) evict(ctx context.Context, d evict.Drain, s timing, policyErr error) (time.Duration, error) {
	node, now, err := d.Node, time.Now(), policyErr
	var pods evict.Result
	if err == nil {
		pods, err = r.evictor.Evict(ctx, d, now)
	}
	if err != nil {
		return 0, errors.Join(err, r.report(ctx, node, progress{blocked: []string{err.Error()}, detachingSince: s.detachingSince}))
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
			return 0, err
		}
		return state.next, nil
	}
	if err := r.patch(ctx, node, answerDrain); err != nil {
		return 0, err
	}
	if len(pods.Left) > 0 {
		r.event(ctx, node, corev1.EventTypeNormal, "PodsLeft", "The drain ended with pods on the node: "+text(pods.Left))
	}
	if len(volumes) > 0 {
		r.event(ctx, node, corev1.EventTypeWarning, "VolumesStillAttached", "The drain has stopped waiting for these volumes to detach: "+text(volumes))
	}
	switch took := now.Sub(s.started); {
	case d.OnlyWait:
		r.event(ctx, node, corev1.EventTypeNormal, "DrainSkipped", "The cluster has no other node, so no pod was evicted")
	case took >= slowDrain:
		r.event(ctx, node, corev1.EventTypeNormal, "Drained", "Drained the node in "+took.Truncate(time.Second).String())
	default:
		logf.FromContext(ctx).Info("Drained the node")
	}
	return 0, nil
}

func (r *reconciler) report(ctx context.Context, node *corev1.Node, p progress) error {
	wasBlocked := protocol.DrainStatusOf(node).DrainBlocked != ""
	err := r.patch(ctx, node, p.record)
	if err == nil && len(p.blocked) > 0 && !wasBlocked {
		r.event(ctx, node, corev1.EventTypeWarning, "DrainBlocked", "The drain is held up: "+text(p.blocked))
	}
	return err
}

// answerDrain tells the daemon and the maintenance, whichever has asked, that the node is drained.
func answerDrain(node *corev1.Node) {
	n := protocol.Of(node)
	protocol.EditDrainStatus(node, func(d *protocol.DrainStatus) {
		if daemonAsks(n) {
			d.LastDrain, d.DrainedFor = n.Drain, n.Sequence
		}
		if n.Maintenance != "" {
			d.MaintenanceDrained = n.Maintenance
		}
		d.DrainProgress = protocol.DrainProgress{}
	})
}

func answerDaemon(node *corev1.Node) {
	protocol.EditDrainStatus(node, func(d *protocol.DrainStatus) { d.LastDrain = protocol.ReportOf(node).Drain })
}
