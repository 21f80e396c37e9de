// Package maintenance reports how far each NodeMaintenance is, and frees the nodes
// whose pool has gone. The rollout controller is what serves requests: they share
// its ledger. No finalizer is involved, so a deletion never hangs.
package maintenance

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/kube"
	"github.com/machinist-dev/machinist/internal/kube/install"
	"github.com/machinist-dev/machinist/internal/kube/message"
	"github.com/machinist-dev/machinist/internal/kube/requeue"
	"github.com/machinist-dev/machinist/internal/kube/timing"
)

type reconciler struct {
	client   client.Client
	live     client.Reader
	recorder events.EventRecorder
	timings  timing.Timings
	tempo    requeue.Tempo
}

// +kubebuilder:rbac:groups=machinist.dev,resources=nodemaintenances,verbs=get;list;watch
// +kubebuilder:rbac:groups=machinist.dev,resources=nodemaintenances/status,verbs=update
// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=machineconfigpools,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// Reconcile deals with all requests at once, as each one's status depends on the others.
func (r *reconciler) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	v, err := gather(ctx, r.client)
	if err != nil {
		return ctrl.Result{}, err
	}
	r.tempo.Saw(len(v.nodes))
	reports, orders := v.reports(), v.orders()
	if len(orders) > 0 || slices.ContainsFunc(reports, report.moves) {
		// People act on a phase, and Completed is final. Neither may come from a stale cache.
		if v, err = gather(ctx, r.live); err != nil {
			return ctrl.Result{}, err
		}
		reports, orders = v.reports(), v.orders()
	}
	if len(orders) > 0 {
		// A request that has vanished with its CRD has not given its node back.
		if crds, err := install.ReadCRDs(ctx, r.live); err != nil {
			return ctrl.Result{}, err
		} else if crds.Dismantled() != "" {
			return ctrl.Result{RequeueAfter: r.timings.InstallPoll}, nil
		}
	}

	var errs []error
	for _, report := range reports {
		errs = append(errs, r.store(ctx, report))
	}
	for _, order := range orders {
		node := v.nodes[order.Node]
		next := node.DeepCopy()
		order.Apply(next)
		errs = append(errs, r.free(ctx, node, next))
	}
	return ctrl.Result{}, errors.Join(errs...)
}

func (r *reconciler) store(ctx context.Context, rep report) error {
	if equality.Semantic.DeepEqual(rep.request.Status, rep.status) {
		return nil
	}
	next := rep.request.DeepCopy()
	next.Status = rep.status
	if err := r.client.Status().Update(ctx, next); err != nil {
		return client.IgnoreNotFound(fmt.Errorf("storing the status of NodeMaintenance %s: %w", next.Name, err))
	}
	if rep.moves() {
		r.recorder.Eventf(next, nil, corev1.EventTypeNormal, string(rep.Phase), string(next.Spec.Action), "%s", message.Note(rep.Message))
	}
	return nil
}

func (r *reconciler) free(ctx context.Context, node, next *corev1.Node) error {
	if err := kube.Patch(ctx, r.client, node, next); err != nil {
		return client.IgnoreNotFound(fmt.Errorf("ending the maintenance of node %s: %w", node.Name, err))
	}
	logf.FromContext(ctx).Info("Ended the maintenance of a node that has no pool", "node", node.Name)
	return nil
}

// moves reports whether the request enters another phase than Pending, or falls back to that.
func (r report) moves() bool {
	was := r.request.Status.Phase
	return r.Phase != was && (was != "" || r.Phase != machinistv1.MaintenancePending)
}
