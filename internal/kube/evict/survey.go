package evict

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machinist-dev/machinist/internal/kube/message"
)

// Outlook is what a drain would meet on a node now. Each entry names a pod, and says why it would stay.
type Outlook struct {
	// Waiting are the pods that must finish by themselves.
	Waiting []string
	// Blocked are the pods that a PodDisruptionBudget would hold.
	Blocked []string
}

// Budgets are a cluster's PodDisruptionBudgets, by namespace.
type Budgets map[string][]policyv1.PodDisruptionBudget

// ReadBudgets lists them.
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

// Survey looks at a node's pods, and changes nothing. The reader has to be the API
// server's. A nil waitFor selects no pod.
func (b Budgets) Survey(ctx context.Context, reader client.Reader, node string, waitFor labels.Selector) (Outlook, error) {
	if len(b) == 0 && (waitFor == nil || labels.MatchesNothing(waitFor)) {
		return Outlook{}, nil
	}
	var pods corev1.PodList
	if err := reader.List(ctx, &pods, client.MatchingFields{"spec.nodeName": node}); err != nil {
		return Outlook{}, fmt.Errorf("listing the pods of node %s: %w", node, err)
	}
	var outlook Outlook
	for i := range pods.Items {
		pod := &pods.Items[i]
		switch {
		case finished(pod) || belongsToNode(pod):
			continue
		case selects(waitFor, pod):
			outlook.Waiting = append(outlook.Waiting, awaited(pod))
			continue
		}
		if names := holders(pod, b[pod.Namespace]); len(names) > 0 {
			outlook.Blocked = append(outlook.Blocked, nameOf(pod)+" is held by PodDisruptionBudget "+message.List(names, " and "))
		}
	}
	return outlook, nil
}

// Obstacle is a pod that would hold a drain up now.
type Obstacle struct {
	Node, Namespace, Pod string
	// Budgets are the PodDisruptionBudgets that hold the pod. With none, it is waited for.
	Budgets []string
}

// podsPerPage keeps the pods of a large cluster from being in memory all at once.
const podsPerPage = 2000

// SurveyAll is Survey for many nodes, in a few requests. The keys of waitFor are the nodes.
func SurveyAll(ctx context.Context, reader client.Reader, waitFor map[string]labels.Selector) ([]Obstacle, error) {
	budgets, err := ReadBudgets(ctx, reader)
	if err != nil {
		return nil, err
	}
	var obstacles []Obstacle
	for next := ""; ; {
		var pods corev1.PodList
		if err := reader.List(ctx, &pods, client.Limit(podsPerPage), client.Continue(next)); err != nil {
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
			} else if obstacle.Budgets = holders(pod, budgets[pod.Namespace]); len(obstacle.Budgets) > 0 {
				obstacles = append(obstacles, obstacle)
			}
		}
		if next = pods.Continue; next == "" {
			return obstacles, nil
		}
	}
}

// holders names the budgets over which the Eviction API would refuse a pod.
func holders(pod *corev1.Pod, budgets []policyv1.PodDisruptionBudget) []string {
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
	if !ready {
		policy := budget.Spec.UnhealthyPodEvictionPolicy
		if (policy != nil && *policy == policyv1.AlwaysAllow) || (status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy) {
			return true
		}
	}
	return status.ObservedGeneration >= budget.Generation && status.DisruptionsAllowed > 0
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

func awaited(pod *corev1.Pod) string {
	return nameOf(pod) + " matches waitForPods and has to finish by itself"
}
