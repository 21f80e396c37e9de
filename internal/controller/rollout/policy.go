package rollout

import (
	"context"
	"fmt"
	"strconv"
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

// addPolicy says which nodes the pool's RolloutPolicy holds back.
func (l *noticeList) addPolicy() {
	ofPolicy := " of RolloutPolicy " + l.pool.Name + "."
	opening := "The next opens at " + l.windowChange.UTC().Format(time.RFC3339) + ". To go on sooner, change"
	if l.badWindows != nil {
		opening = fmt.Sprintf("None can open: %v. Fix", l.badWindows)
	}
	l.addWaiting(mcfgv1.NoticeOutsideWindow, "An update that needs a drain waits for a window on %s. "+opening+" spec.windows"+ofPolicy)
	l.addWaiting(mcfgv1.NoticeTopology, "Waiting until the nodes with "+l.policy.TopologyKey+"="+strconv.Quote(l.decision.Domain)+
		" are finished: %s. The order follows spec.topologyKey"+ofPolicy)

	timedOut := l.membersWhere(func(n *schedule.Node) (string, bool) {
		if d := n.Deferred; d.Until.IsZero() || d.Config != l.input.Target {
			return "", false
		}
		return explainTimeout(n.Deferred), l.input.Behind(*n) || l.now.Time.Before(n.Deferred.Until)
	})
	l.addNodes(mcfgv1.NoticeDrainTimedOut, timedOut,
		"Gave up draining %s. Scale the workload up or relax its PodDisruptionBudget, or raise spec.drainTimeout"+ofPolicy)
}

func explainTimeout(d protocol.Deferral) string {
	text := "it is tried again from " + d.Until.Format(time.RFC3339)
	if d.Cause != "" {
		text += "; " + message.Clip(d.Cause, maxQuoted)
	}
	return text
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
