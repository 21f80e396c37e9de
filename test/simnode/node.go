// Package simnode provides nodes for a cluster that has no machines: Node runs
// the real daemon on a simulated host, and StandIn only answers the protocol.
package simnode

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machinist-dev/machinist/internal/daemon"
	"github.com/machinist-dev/machinist/test/simhost"
)

// Node is the real daemon on a simulated host, with a simulated kubelet. Its
// Node object must exist.
type Node struct {
	Name string
	Host *simhost.Host
	// Downtime is how long a reboot takes.
	Downtime time.Duration
	// Config is the daemon's access to the cluster, and Kubelet the kubelet's.
	Config  *rest.Config
	Kubelet client.Client
	Logger  logr.Logger
}

// Run keeps the node up until ctx ends. A reboot stops its daemon and starts another.
func (n *Node) Run(ctx context.Context) error {
	for ctx.Err() == nil {
		if err := n.runOneBoot(ctx); err != nil && ctx.Err() == nil {
			return fmt.Errorf("node %s: %w", n.Name, err)
		}
	}
	return nil
}

func (n *Node) runOneBoot(ctx context.Context) error {
	if err := PostStatus(ctx, n.Kubelet, n.Name, corev1.ConditionTrue, n.Host.BootID()); err != nil {
		return err
	}
	boot, powerOff := context.WithCancel(ctx)
	defer powerOff()
	stopped := make(chan error, 1)
	go func() {
		stopped <- daemon.Run(boot, n.Config, daemon.Options{NodeName: n.Name, Host: n.Host.Host(), Logger: n.Logger})
	}()
	select {
	case err := <-stopped:
		return err
	case <-n.Host.RebootRequested():
	}

	powerOff()
	if err := errors.Join(<-stopped, PostStatus(ctx, n.Kubelet, n.Name, corev1.ConditionFalse, n.Host.BootID())); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return nil
	case <-time.After(n.Downtime):
		return n.Host.Boot()
	}
}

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
