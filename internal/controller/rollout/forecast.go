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

// maxSkipped bounds the search for nodes that can be drained now. Pods are
// not cached, so each node costs a request to the API server.
const maxSkipped = 64

// forecastDrains checks the pods of the nodes that get a slot, and decides
// again, until it has checked those that take their place too.
func (r *reconciler) forecastDrains(ctx context.Context, v *view) error {
	waitFor, err := metav1.LabelSelectorAsSelector(v.policy.Spec.WaitForPods)
	if err != nil {
		waitFor = labels.Nothing() // The drain reports it.
	}
	v.input.Forecasts = map[string]schedule.DrainForecast{}
	var budgets evict.Budgets
	for skipped := 0; ; v.decision = schedule.Decide(v.input, v.now) {
		names := v.input.NeedForecast(v.decision)
		if skipped >= maxSkipped {
			// Stop looking for better nodes. New nodes are still checked, because their slots are outside the budget.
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
		forecasts := make([]schedule.DrainForecast, len(names))
		if err := requeue.Each(names, concurrentOrders, func(i int, name string) (err error) {
			forecasts[i], err = r.forecastDrain(ctx, v.nodes[name], budgets, waitFor)
			return err
		}); err != nil {
			return err
		}
		for i, name := range names {
			if v.input.Forecasts[name] = forecasts[i]; forecasts[i] != (schedule.DrainForecast{}) {
				skipped++
			}
		}
	}
}

// +kubebuilder:rbac:groups="",resources=pods,verbs=list
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=list

func (r *reconciler) forecastDrain(ctx context.Context, node *corev1.Node, budgets evict.Budgets, waitFor labels.Selector) (f schedule.DrainForecast, err error) {
	obstacles, err := budgets.Forecast(ctx, r.live, node.Name, waitFor)
	for _, o := range obstacles {
		f.Waiting, f.Blocked = f.Waiting || len(o.Budgets) == 0, f.Blocked || len(o.Budgets) > 0
	}
	if err = tolerate(ctx, err); err != nil || !protocol.Of(node).Unconfigured {
		return f, err
	}
	var pods corev1.PodList
	if err := r.live.List(ctx, &pods, client.MatchingFields{"spec.nodeName": node.Name}); err != nil {
		return f, fmt.Errorf("listing the pods of node %s: %w", node.Name, err)
	}
	f.Occupied = slices.ContainsFunc(pods.Items, predatesTaint)
	return f, nil
}

// tolerate drops the error of a read that could only have changed the order of
// the nodes, unless the API server has asked us to slow down.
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
