package soak_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
)

// drainMoves stand in the way of a drain. Each asks for one, as by chance alone the two would seldom meet.
func (w *world) drainMoves() []move {
	return []move{
		{"fault: pod kept coming back", w.onNode(w.underReboot(w.replacePod))},
		{"fault: volume slow to detach", w.onNode(w.underReboot(w.holdVolume))},
		{"fault: kubelet gone, with a pod left", w.onNode(w.underReboot(w.stopKubelet))},
	}
}

// obstacle is put on a node that is in service. It calls drain once it is in place, and returns when it has gone.
type obstacle func(ctx context.Context, random *rand.Rand, node *corev1.Node, drain func()) error

func (w *world) underReboot(put obstacle) nodeStep {
	return func(ctx context.Context, random *rand.Rand, name string) error {
		node := &corev1.Node{}
		if err := w.Get(ctx, client.ObjectKey{Name: name}, node); err != nil {
			return err
		} else if node.Spec.Unschedulable || node.Status.Conditions[0].Status != corev1.ConditionTrue {
			return errNotNow
		}
		request := &machinistv1.NodeMaintenance{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("request-", random.Uint32())},
			Spec:       machinistv1.NodeMaintenanceSpec{NodeName: name, Action: machinistv1.MaintenanceReboot},
		}
		// Without the request, the obstacle can still meet an update.
		err := put(ctx, random, node, func() { _ = w.Create(ctx, request.DeepCopy()) })
		return errors.Join(err, insist(ctx, func() error { return client.IgnoreNotFound(w.Delete(ctx, request)) }))
	}
}

func podOn(node *corev1.Node, name string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: node.Name + "-" + name},
		Spec: corev1.PodSpec{
			NodeName: node.Name, TerminationGracePeriodSeconds: new(int64(1)), Containers: []corev1.Container{{Name: "c", Image: "app"}},
		},
	}
}

// replacePod is a ReplicaSet whose template has a nodeName.
func (w *world) replacePod(ctx context.Context, random *rand.Rand, node *corev1.Node, drain func()) error {
	var pod *corev1.Pod
	create := func() {
		pod = podOn(node, fmt.Sprint("pinned-", random.Uint32()))
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "pinned", UID: "pinned", Controller: new(true)}}
		_ = w.Create(ctx, pod) // The next round finds it missing.
	}
	create()
	drain()
	for end := time.Now().Add(8 * time.Second); time.Now().Before(end); sleep(ctx, 100*time.Millisecond) {
		if err := w.Get(ctx, client.ObjectKeyFromObject(pod), pod); err != nil || pod.DeletionTimestamp != nil {
			create()
		}
	}
	return nil
}

func (w *world) holdVolume(ctx context.Context, random *rand.Rand, node *corev1.Node, drain func()) error {
	// The update carries the resourceVersion, so the node is still uncordoned.
	node.Status.VolumesAttached = []corev1.AttachedVolume{{Name: "kubernetes.io/csi/disk.example.com^one"}}
	err := w.Status().Update(ctx, node)
	if err == nil {
		drain()
		sleep(ctx, time.Duration(3+random.IntN(12))*time.Second)
	}
	// An update that seemed to fail may have landed.
	detach := client.RawPatch(types.MergePatchType, []byte(`{"status":{"volumesAttached":null}}`))
	return errors.Join(err, insist(ctx, func() error { return client.IgnoreNotFound(w.Status().Patch(ctx, node, detach)) }))
}

// stopKubelet has the node unreachable, and a pod unable to go, until the host reboots. Only in
// a run of some minutes is there time for the pod to be given up on; in a shorter one the kubelet returns.
func (w *world) stopKubelet(ctx context.Context, _ *rand.Rand, node *corev1.Node, drain func()) error {
	pod := podOn(node, "stuck")
	pod.Finalizers = []string{"test.machinist.dev/kubelet"}
	node.Status.Conditions[0].Status = corev1.ConditionUnknown
	err := errors.Join(w.Create(ctx, pod.DeepCopy()), w.Status().Update(ctx, node))
	down := func() (bool, error) {
		err := w.Get(ctx, client.ObjectKeyFromObject(node), node)
		return err == nil && node.Status.Conditions[0].Status == corev1.ConditionUnknown, client.IgnoreNotFound(err)
	}
	if err == nil {
		drain()
		for end := time.Now().Add(min(90*time.Second, *duration/3)); time.Now().Before(end); sleep(ctx, time.Second) {
			if still, err := down(); !still && err == nil {
				break
			}
		}
	}
	return errors.Join(err, insist(ctx, func() error {
		release := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))
		if err := client.IgnoreNotFound(w.Patch(ctx, pod, release)); err != nil {
			return err
		}
		if still, err := down(); !still {
			return err
		}
		node.Status.Conditions[0].Status = corev1.ConditionTrue
		return w.Status().Update(ctx, node)
	}))
}
