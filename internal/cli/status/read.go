package status

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/cli/command"
	"github.com/machinist-dev/machinist/internal/config/pipeline"
	"github.com/machinist-dev/machinist/internal/rollout/status"
)

// readCluster reads the configs first, so that no status is older than the configs that it is compared with.
func readCluster(ctx context.Context, c client.Reader) (*status.Cluster, error) {
	cluster := &status.Cluster{}
	for _, kind := range pipeline.Kinds {
		if err := kind.Read(&cluster.Objects, func(list pipeline.List) error { return c.List(ctx, list) }); err != nil {
			return nil, fmt.Errorf("listing %s: %w", resourceOf(kind), command.NotInstalled(err))
		}
	}
	var nodes corev1.NodeList
	if err := c.List(ctx, &nodes); err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	cluster.Nodes = nodes.Items
	return cluster, nil
}

func resourceOf(kind pipeline.Kind) string {
	plural, _ := meta.UnsafeGuessKindToResource(kind.GroupVersionKind)
	return plural.Resource
}

// readRollbacks returns none if the user may not read them. The rest of the report is still right.
func readRollbacks(ctx context.Context, c client.Reader) (map[string]machinistv1.Rollback, error) {
	var reports machinistv1.RollbackReportList
	if err := c.List(ctx, &reports); client.IgnoreNotFound(err) != nil && !apierrors.IsForbidden(err) && !meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("listing rollbackreports: %w", err)
	}
	rollbacks := map[string]machinistv1.Rollback{}
	for _, report := range reports.Items {
		rollbacks[report.Name] = report.Rollback
	}
	return rollbacks, nil
}
