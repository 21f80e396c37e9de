package rollout

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/kube/message"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/internal/rollout/schedule"
)

func (v *view) nextWindow() *metav1.Time {
	if !v.input.OutsideWindow || v.windowChange.IsZero() {
		return nil
	}
	return &metav1.Time{Time: v.windowChange}
}

// policyNotices says which nodes the pool's RolloutPolicy holds back.
func policyNotices(v *view, d schedule.Decision) []mcfgv1.Notice {
	var list []mcfgv1.Notice
	add := func(reason mcfgv1.NoticeReason, nodes, details []string, before, after string) {
		for _, notice := range nodeNotice(reason, nodes, "%s", details) {
			notice.Message = before + notice.Message + ". " + after + " of RolloutPolicy " + v.pool.Name + "."
			list = append(list, notice)
		}
	}

	opening := "The next opens at " + v.windowChange.UTC().Format(time.RFC3339) + ". To go on sooner, change"
	if v.badWindows != nil {
		opening = fmt.Sprintf("None can open: %v. Fix", v.badWindows)
	}
	nodes := d.Waiting[mcfgv1.NoticeOutsideWindow]
	add(mcfgv1.NoticeOutsideWindow, nodes, nodes, "An update that needs a drain waits for a window on ", opening+" spec.windows")

	nodes = d.Waiting[mcfgv1.NoticeTopology]
	add(mcfgv1.NoticeTopology, nodes, nodes, fmt.Sprintf("Waiting until the nodes with %s=%q are finished: ", v.policy.TopologyKey, d.Domain),
		"The order follows spec.topologyKey")

	timedOut := func(n schedule.Node) bool {
		return !n.Deferred.Until.IsZero() && n.Deferred.Config == v.input.Target && (v.input.Behind(n) || v.now.Time.Before(n.Deferred.Until))
	}
	add(mcfgv1.NoticeDrainTimedOut, v.describe(timedOut, func(n schedule.Node) string { return n.Name }),
		v.describe(timedOut, func(n schedule.Node) string { return explainTimeout(n.Name, n.Deferred) }),
		"Gave up draining ", "Scale the workload up or relax its PodDisruptionBudget, or raise spec.drainTimeout")
	return list
}

func explainTimeout(node string, d protocol.Deferral) string {
	text := node + " (it is tried again from " + d.Until.Format(time.RFC3339)
	if d.Cause != "" {
		text += "; " + message.Clip(d.Cause, maxQuoted)
	}
	return text + ")"
}

// +kubebuilder:rbac:groups=machinist.dev,resources=rolloutpolicies/status,verbs=update

// reportPolicy tells a RolloutPolicy, if there is one, whether it has a pool.
func (r *reconciler) reportPolicy(ctx context.Context, name string, poolFound bool) error {
	policy := &machinistv1.RolloutPolicy{}
	if err := r.client.Get(ctx, client.ObjectKey{Name: name}, policy); err != nil {
		return client.IgnoreNotFound(err)
	}
	condition := metav1.Condition{
		Type: machinistv1.PolicyConditionPoolFound, ObservedGeneration: policy.Generation,
		Status: metav1.ConditionTrue, Reason: "PoolFound", Message: "The policy is in force for MachineConfigPool " + name + ".",
	}
	if !poolFound {
		condition.Status, condition.Reason = metav1.ConditionFalse, "PoolNotFound"
		condition.Message = "There is no MachineConfigPool " + name + ", so the policy has no effect. A policy has its pool's name."
	}
	if !meta.SetStatusCondition(&policy.Status.Conditions, condition) {
		return nil
	}
	if err := r.client.Status().Update(ctx, policy); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("storing the RolloutPolicy's status: %w", err)
	}
	return nil
}
