package rollout

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/kube/evict"
	"github.com/machinist-dev/machinist/internal/kube/requeue"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/internal/rollout/schedule"
)

// maxPassedOver bounds the search for nodes that can be drained now. No pods are
// cached, so each look is a request to the API server.
const maxPassedOver = 64

// survey looks at the pods of the nodes that a decision would admit, and of those
// that would then take their place.
func (r *reconciler) survey(ctx context.Context, v *view) error {
	waitFor, err := metav1.LabelSelectorAsSelector(v.policy.WaitForPods)
	if err != nil {
		waitFor = labels.Nothing() // The drain reports it.
	}
	v.input.Forecasts = map[string]schedule.DrainForecast{}
	var budgets evict.Budgets
	for passedOver := 0; ; {
		names := v.input.NeedForecast(schedule.Decide(v.input, v.now))
		if passedOver >= maxPassedOver {
			// Only the order may be left to chance, never a way past the budget.
			names = slices.DeleteFunc(names, func(name string) bool { return !protocol.Of(v.nodes[name]).Unconfigured })
		}
		if len(names) == 0 {
			return nil
		}
		if budgets == nil {
			if budgets, err = evict.ReadBudgets(ctx, r.live); tolerate(ctx, err) != nil {
				return err
			}
		}
		outlooks := make([]schedule.DrainForecast, len(names))
		if err := requeue.Each(names, concurrentOrders, func(i int, name string) (err error) {
			outlooks[i], err = r.outlook(ctx, v.nodes[name], budgets, waitFor)
			return err
		}); err != nil {
			return err
		}
		for i, name := range names {
			if v.input.Forecasts[name] = outlooks[i]; outlooks[i] != (schedule.DrainForecast{}) {
				passedOver++
			}
		}
	}
}

// +kubebuilder:rbac:groups="",resources=pods,verbs=list
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=list

func (r *reconciler) outlook(ctx context.Context, node *corev1.Node, budgets evict.Budgets, waitFor labels.Selector) (schedule.DrainForecast, error) {
	found, err := budgets.Survey(ctx, r.live, node.Name, waitFor)
	if tolerate(ctx, err) != nil {
		return schedule.DrainForecast{}, err
	}
	outlook := schedule.DrainForecast{Waiting: len(found.Waiting) > 0, Blocked: len(found.Blocked) > 0}
	if !protocol.Of(node).Unconfigured {
		return outlook, nil
	}
	var pods corev1.PodList
	if err := r.live.List(ctx, &pods, client.MatchingFields{"spec.nodeName": node.Name}); err != nil {
		return outlook, fmt.Errorf("listing the pods of node %s: %w", node.Name, err)
	}
	outlook.Occupied = slices.ContainsFunc(pods.Items, predatesTaint)
	return outlook, nil
}

// tolerate drops the error of a look that would only have changed the order of
// the nodes, unless the API server has asked for a rest.
func tolerate(ctx context.Context, err error) error {
	if err == nil || requeue.Throttled(err) {
		return err
	}
	logf.FromContext(ctx).Error(err, "Cannot tell which nodes can be drained now")
	return nil
}

// predatesTaint reports whether the scheduler would have kept a pod off an unconfigured node.
func predatesTaint(pod corev1.Pod) bool {
	tolerates := slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return (t.Key == "" || t.Key == machinistv1.UnconfiguredTaint) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
	})
	return !tolerates && !metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey)
}
