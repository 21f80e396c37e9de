package simnode

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machinist-dev/machinist/test/simhost"
)

// PostStatus does what a kubelet's heartbeat does.
func PostStatus(ctx context.Context, c client.Client, name string, ready corev1.ConditionStatus, bootID string) error {
	node := &corev1.Node{}
	if err := c.Get(ctx, client.ObjectKey{Name: name}, node); err != nil {
		return err
	}
	before := node.DeepCopy()
	node.Status.NodeInfo.BootID = bootID
	// The message makes each heartbeat a change, also within one second.
	node.Status.Conditions = []corev1.NodeCondition{{
		Type: corev1.NodeReady, Status: ready, LastHeartbeatTime: metav1.Now(), Message: "seen at " + node.ResourceVersion,
	}}
	return c.Status().Patch(ctx, node, client.MergeFrom(before))
}

// RenewLease renews a node's Lease until ctx ends, while the host's kubelet has not
// failed. Like a kubelet, it outlasts errors.
func RenewLease(ctx context.Context, c client.Client, name string, h *simhost.Host) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if h.UnitFailed(kubeletUnit) {
			return
		}
		lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: name}}
		before := lease.DeepCopy()
		lease.Spec.RenewTime = &metav1.MicroTime{Time: time.Now()}
		if c.Patch(ctx, lease.DeepCopy(), client.MergeFrom(before)) != nil {
			_ = c.Create(ctx, lease)
		}
	}, 2*Beat)
}
