package nodestatus

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/kube"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// +kubebuilder:rbac:groups=machinist.dev,resources=rollbackreports,verbs=get;create;update
// +kubebuilder:rbac:groups="",resources=nodes,verbs=patch

// migrate rewrites what an earlier release has stored on a Node, and returns the Node as it then is.
func (r *reconciler) migrate(ctx context.Context, node *corev1.Node) (*corev1.Node, error) {
	if !protocol.NeedsMigration(node) {
		return node, nil
	}
	migrated := node.DeepCopy()
	// The report comes first, so that a failure in between loses nothing.
	if report := protocol.Migrate(migrated); report != nil {
		if err := r.storeReport(ctx, report); err != nil {
			return nil, fmt.Errorf("storing RollbackReport %s: %w", node.Name, err)
		}
	}
	if err := kube.Patch(ctx, r.client, node, migrated); err != nil {
		return nil, fmt.Errorf("migrating the annotations of node %s: %w", node.Name, err)
	}
	return migrated, nil
}

// storeReport does nothing if the daemon has stored that one or a later one.
func (r *reconciler) storeReport(ctx context.Context, report *machinistv1.RollbackReport) error {
	stored := &machinistv1.RollbackReport{}
	switch err := r.live.Get(ctx, client.ObjectKeyFromObject(report), stored); {
	case apierrors.IsNotFound(err):
		return r.client.Create(ctx, report)
	case err != nil || !stored.Rollback.Time.Before(&report.Rollback.Time):
		return err
	}
	report.ResourceVersion = stored.ResourceVersion
	return r.client.Update(ctx, report)
}
