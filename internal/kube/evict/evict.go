// Package evict drains a node in short steps. It keeps nothing between
// them, so a drain survives a change of leader and never blocks a worker.
package evict

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/machinist-dev/machinist/internal/kube/message"
	"github.com/machinist-dev/machinist/internal/kube/requeue"
)

const (
	// callTimeout bounds the time that one node can take from the others.
	callTimeout = 10 * time.Second
	// concurrency bounds the evictions in flight for one node.
	concurrency = 4
)

// Evictor evicts pods through the Eviction API, which honours PodDisruptionBudgets.
type Evictor struct {
	Client kubernetes.Interface
	// SparedNamespace and SparedLabels pick out pods that are never evicted.
	SparedNamespace string
	SparedLabels    labels.Selector
}

// Result is what Evict leaves on the node. Each text names a pod.
type Result struct {
	// Blocked says, for each pod that will not leave by itself, why not.
	Blocked []string
	// Terminating are the pods that are shutting down.
	Terminating []string
	// Left says, for each pod that the drain has given up on, why.
	Left []string
	// Staying are the pods that go on using their volumes after the drain.
	Staying []*corev1.Pod
}

// Empty reports whether no pod is left to wait for.
func (r Result) Empty() bool { return len(r.Blocked)+len(r.Terminating) == 0 }

// Evict asks each pod on a node to leave, and returns without waiting for any.
func (e Evictor) Evict(ctx context.Context, d Drain, now time.Time) (Result, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()

	list, err := e.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("spec.nodeName", d.Node.Name).String(),
	})
	if err != nil {
		return Result{}, fmt.Errorf("listing the pods to evict: %w", err)
	}
	result, pods := e.classify(d, list.Items, now)

	obstacles := make([]string, len(pods))
	// The first error cancels the other evictions, which spares a server in trouble.
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrency)
	for i, pod := range pods {
		group.Go(func() (err error) {
			obstacles[i], err = e.evict(ctx, pod)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return Result{}, err
	}
	for i, obstacle := range obstacles {
		if obstacle == "" {
			result.Terminating = append(result.Terminating, nameOf(pods[i])+" to terminate")
		} else {
			result.Blocked = append(result.Blocked, obstacle)
		}
	}
	return result, nil
}

// classify returns the pods to evict, and the result for all others.
func (e Evictor) classify(d Drain, pods []corev1.Pod, now time.Time) (r Result, toEvict []*corev1.Pod) {
	for i := range pods {
		pod, how := &pods[i], ignore
		if pod.Namespace != e.SparedNamespace || !selects(e.SparedLabels, pod) {
			how = d.treat(pod, now)
		}
		switch how {
		case evict:
			toEvict = append(toEvict, pod)
		case awaitCompletion:
			r.Blocked = append(r.Blocked, nameOf(pod)+" matches waitForPods and has to finish by itself")
		case awaitTermination:
			if isOverdue(pod, now) {
				r.Blocked = append(r.Blocked, terminating(pod, now))
			} else {
				r.Terminating = append(r.Terminating, terminating(pod, now))
			}
		case leaveReturned:
			r.Left = append(r.Left, nameOf(pod)+" came in spite of the cordon, and would only be replaced")
			r.Staying = append(r.Staying, pod)
		case leaveStuck:
			r.Left = append(r.Left, nameOf(pod)+" is past its grace period, and the node is not Ready to remove it")
			r.Staying = append(r.Staying, pod)
		case ignore:
			if !finished(pod) {
				r.Staying = append(r.Staying, pod)
			}
		}
	}
	return r, toEvict
}

// evict returns what keeps the pod from leaving, if anything. A refusal is an
// answer to report, not an error to retry at once.
func (e Evictor) evict(ctx context.Context, pod *corev1.Pod) (obstacle string, err error) {
	eviction := &policyv1.Eviction{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		// By UID, so that a replacement with the same name on another node is safe.
		DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))},
	}
	// A budget's refusal can carry Retry-After, which the client would wait for.
	err = e.Client.PolicyV1().RESTClient().Post().AbsPath("/api/v1").
		Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		MaxRetries(0).Body(eviction).Do(ctx).Error()

	var refusal apierrors.APIStatus
	overloaded := requeue.Throttled(err) && !apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause)
	switch {
	case err == nil, apierrors.IsNotFound(err), apierrors.IsConflict(err):
		return "", nil
	case errors.As(err, &refusal) && !overloaded:
		return nameOf(pod) + ": " + e.explain(ctx, pod, refusal.Status()), nil
	default:
		return "", fmt.Errorf("evicting %s: %w", nameOf(pod), err)
	}
}

// explain says why the Eviction API has refused a pod, with the names of its PodDisruptionBudgets.
func (e Evictor) explain(ctx context.Context, pod *corev1.Pod, status metav1.Status) string {
	var causes []string
	for _, cause := range ptr.Deref(status.Details, metav1.StatusDetails{}).Causes {
		causes = append(causes, cause.Message)
	}
	text := cmp.Or(strings.Join(causes, "; "), status.Message)
	if status.Code != http.StatusInternalServerError {
		return text
	}
	// A pod with several budgets is refused with an internal error, which names none of them.
	if budgets, err := e.Client.PolicyV1().PodDisruptionBudgets(pod.Namespace).List(ctx, metav1.ListOptions{}); err == nil {
		if names := blockingBudgets(pod, budgets.Items); len(names) > 1 {
			text += " (" + message.List(names, ", ") + ")"
		}
	}
	return text
}
