package evict

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Obstacle is a pod that would hold up a drain now.
type Obstacle struct {
	Node, Namespace, Pod string
	// Budgets are the PodDisruptionBudgets that hold the pod. If there are none, it has to finish by itself.
	Budgets []string
}

// Budgets are a cluster's PodDisruptionBudgets, by namespace.
type Budgets map[string][]policyv1.PodDisruptionBudget

// ReadBudgets lists the PodDisruptionBudgets of all namespaces.
func ReadBudgets(ctx context.Context, reader client.Reader) (Budgets, error) {
	var all policyv1.PodDisruptionBudgetList
	if err := reader.List(ctx, &all); err != nil {
		return nil, fmt.Errorf("listing PodDisruptionBudgets: %w", err)
	}
	budgets := Budgets{}
	for _, budget := range all.Items {
		budgets[budget.Namespace] = append(budgets[budget.Namespace], budget)
	}
	return budgets, nil
}

// Forecast returns what a drain would meet on a node now. The reader has to be the API
// server's. A nil waitFor selects no pod.
func (b Budgets) Forecast(ctx context.Context, reader client.Reader, node string, waitFor labels.Selector) ([]Obstacle, error) {
	if len(b) == 0 && (waitFor == nil || labels.MatchesNothing(waitFor)) {
		return nil, nil
	}
	return b.forecast(ctx, reader, map[string]labels.Selector{node: waitFor}, client.MatchingFields{"spec.nodeName": node})
}

// ForecastAll is Forecast for many nodes, in a few requests. The keys of waitFor are the nodes.
func ForecastAll(ctx context.Context, reader client.Reader, waitFor map[string]labels.Selector) ([]Obstacle, error) {
	budgets, err := ReadBudgets(ctx, reader)
	if err != nil {
		return nil, err
	}
	// Pages keep the pods of a large cluster from being in memory all at once.
	return budgets.forecast(ctx, reader, waitFor, client.Limit(2000))
}

func (b Budgets) forecast(ctx context.Context, reader client.Reader, waitFor map[string]labels.Selector, which client.ListOption) ([]Obstacle, error) {
	var obstacles []Obstacle
	for next := ""; ; {
		var pods corev1.PodList
		if err := reader.List(ctx, &pods, which, client.Continue(next)); err != nil {
			return nil, fmt.Errorf("listing pods: %w", err)
		}
		for i := range pods.Items {
			pod := &pods.Items[i]
			selector, drained := waitFor[pod.Spec.NodeName]
			if !drained || finished(pod) || belongsToNode(pod) {
				continue
			}
			obstacle := Obstacle{Node: pod.Spec.NodeName, Namespace: pod.Namespace, Pod: pod.Name}
			if selects(selector, pod) {
				obstacles = append(obstacles, obstacle)
			} else if obstacle.Budgets = blockingBudgets(pod, b[pod.Namespace]); len(obstacle.Budgets) > 0 {
				obstacles = append(obstacles, obstacle)
			}
		}
		if next = pods.Continue; next == "" {
			return obstacles, nil
		}
	}
}

// blockingBudgets names the budgets for which the Eviction API would refuse a pod.
func blockingBudgets(pod *corev1.Pod, budgets []policyv1.PodDisruptionBudget) []string {
	if pod.Status.Phase == corev1.PodPending || pod.DeletionTimestamp != nil {
		return nil
	}
	var names []string
	held := false
	for i := range budgets {
		budget := &budgets[i]
		if selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector); err == nil && selects(selector, pod) {
			names = append(names, budget.Name)
			held = held || !allows(budget, pod)
		}
	}
	// It evicts no pod that has several budgets, whatever they allow.
	if !held && len(names) == 1 {
		return nil
	}
	return names
}

func allows(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	status := budget.Status
	ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	allowsUnready := ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow ||
		(status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy)
	return (!ready && allowsUnready) || (status.ObservedGeneration >= budget.Generation && status.DisruptionsAllowed > 0)
}

// belongsToNode reports whether a pod is a static one or a DaemonSet's, which no drain moves.
func belongsToNode(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey) || (owner != nil && owner.Kind == "DaemonSet")
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func selects(selector labels.Selector, pod *corev1.Pod) bool {
	return selector != nil && selector.Matches(labels.Set(pod.Labels))
}

func nameOf(pod *corev1.Pod) string { return "pod " + pod.Namespace + "/" + pod.Name }
