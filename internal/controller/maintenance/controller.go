// Package maintenance reports how far each NodeMaintenance is, and frees the nodes
// whose pool has gone. The rollout controller serves the requests, because they use
// the pool's slots. No finalizer is involved, so a deletion never hangs.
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

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/kube"
	"github.com/machinist-dev/machinist/internal/kube/install"
	"github.com/machinist-dev/machinist/internal/kube/message"
	"github.com/machinist-dev/machinist/internal/kube/nodecache"
	"github.com/machinist-dev/machinist/internal/kube/requeue"
	"github.com/machinist-dev/machinist/internal/kube/timing"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/internal/rollout/schedule"
)

type reconciler struct {
	client   client.Client
	live     client.Reader
	recorder events.EventRecorder
	timings  timing.Timings
	tempo    requeue.Tempo
}

// Setup adds the controller that reports on NodeMaintenances.
func Setup(mgr ctrl.Manager, timings timing.Timings) error {
	r := &reconciler{client: mgr.GetClient(), live: nodecache.Live(mgr), recorder: mgr.GetEventRecorder("machinist-maintenance"), timings: timings}
	wake := requeue.Gather(r.wake, r.tempo.Delay)
	return ctrl.NewControllerManagedBy(mgr).
		Named("maintenance").
		Watches(&machinistv1.NodeMaintenance{}, wake).
		Watches(&mcfgv1.MachineConfigPool{}, wake).
		Watches(&corev1.Node{}, wake, requeue.Updates(nodecache.Changed)).
		WithOptions(requeue.API().Options(1)).
		Complete(requeue.Quietly(r))
}

// wake returns the controller's one key. It lets the controller sleep in a cluster that has no maintenance.
func (r *reconciler) wake(ctx context.Context, object client.Object) []ctrl.Request {
	matters := true
	switch o := object.(type) {
	case *corev1.Node:
		matters = schedule.InMaintenance(protocol.Of(o))
	case *mcfgv1.MachineConfigPool:
		matters = slices.ContainsFunc(o.Status.Slots, func(s mcfgv1.Slot) bool { return s.Maintenance != nil })
	}
	var requests machinistv1.NodeMaintenanceList
	if matters || r.client.List(ctx, &requests, client.Limit(1), client.UnsafeDisableDeepCopy) != nil || len(requests.Items) > 0 {
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Name: "all"}}}
	}
	return nil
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
	reports, toFree := v.reports(), v.nodesToFree()
	if len(toFree) > 0 || slices.ContainsFunc(reports, report.changesPhase) {
		// People act on a phase, and Completed is final. Neither may come from a stale cache.
		if v, err = gather(ctx, r.live); err != nil {
			return ctrl.Result{}, err
		}
		reports, toFree = v.reports(), v.nodesToFree()
	}
	if len(toFree) > 0 {
		// A request that has vanished with its CRD has not given its node back.
		if crds, err := install.ReadCRDs(ctx, r.live); err != nil {
			return ctrl.Result{}, err
		} else if crds.Missing() != "" {
			return ctrl.Result{RequeueAfter: r.timings.InstallPoll}, nil
		}
	}

	var errs []error
	for _, report := range reports {
		errs = append(errs, r.store(ctx, report))
	}
	for _, node := range toFree {
		next := node.DeepCopy()
		schedule.Order{Withdraw: true, Session: &schedule.Session{}}.Apply(next)
		if err := kube.Patch(ctx, r.client, node, next); err != nil {
			errs = append(errs, client.IgnoreNotFound(fmt.Errorf("ending the maintenance of node %s: %w", node.Name, err)))
		} else {
			logf.FromContext(ctx).Info("Ended the maintenance of a node that has no pool", "node", node.Name)
		}
	}
	return ctrl.Result{}, errors.Join(errs...)
}

func (r *reconciler) store(ctx context.Context, rep report) error {
	next := rep.updated()
	if equality.Semantic.DeepEqual(rep.request.Status, next.Status) {
		return nil
	}
	if err := r.client.Status().Update(ctx, next); err != nil {
		return client.IgnoreNotFound(fmt.Errorf("storing the status of NodeMaintenance %s: %w", next.Name, err))
	}
	if rep.changesPhase() {
		r.recorder.Eventf(next, nil, corev1.EventTypeNormal, string(rep.Phase), string(next.Spec.Action), "%s", message.Note(rep.Message))
	}
	return nil
}

// changesPhase is false for a new request that becomes Pending.
func (r report) changesPhase() bool {
	was := r.request.Status.Phase
	return r.Phase != was && (was != "" || r.Phase != machinistv1.MaintenancePending)
}
