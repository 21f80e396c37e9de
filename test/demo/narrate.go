package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/nodestate"
)

// narrate prints each step that a node takes, until ctx ends.
func (c *cluster) narrate(ctx context.Context) error {
	began, last := time.Now(), map[string]string{}
	// The API server ends every watch after a while.
	for ctx.Err() == nil {
		events, err := c.plane.Client.Watch(ctx, &corev1.NodeList{}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
		if err != nil && !errors.Is(err, context.Canceled) {
			return fmt.Errorf("watching nodes: %w", err)
		} else if err != nil {
			break
		}
		for event := range events.ResultChan() {
			node, ok := event.Object.(*corev1.Node)
			if !ok {
				continue
			}
			text := describe(nodestate.Of(node))
			if was, known := last[node.Name]; known && was != text {
				fmt.Printf("  %5.1fs  %s  %s\n", time.Since(began).Seconds(), node.Name, text)
			}
			last[node.Name] = text
		}
	}
	return nil //nolint:nilerr // Being told to stop is how it ends.
}

func describe(n nodestate.Node) string {
	switch {
	case n.Phase == machinistv1.PhaseRolledBack:
		return "back in service on its old config"
	case n.Failed():
		return fmt.Sprintf("%s: %q", n.State, n.Reason)
	case n.Done():
		return "done"
	case n.Phase == "":
		return "admitted to " + n.Desired
	case n.Phase == machinistv1.PhaseDraining:
		return "draining"
	case n.Phase == machinistv1.PhaseApplying:
		return "writing files"
	case n.Phase == machinistv1.PhaseRebooting:
		return "rebooting (simulated)"
	case n.Phase == machinistv1.PhaseUncordoning:
		return "uncordoning"
	case n.Phase == machinistv1.PhaseConfirming:
		return "on trial until the node proves healthy"
	default:
		return string(n.Phase)
	}
}
