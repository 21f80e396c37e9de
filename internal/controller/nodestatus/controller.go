// Package nodestatus keeps a MachineConfigNode for each Node. Package insight
// says what goes into it; this one reads and writes.
package nodestatus

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/insight"
	"github.com/machinist-dev/machinist/internal/membership"
	"github.com/machinist-dev/machinist/internal/message"
	"github.com/machinist-dev/machinist/internal/nodestate"
)

const (
	// concurrentReports bounds the writes that a pass over all nodes has in flight.
	concurrentReports = 4
	// maxFailures ends such a pass, so that an API server in trouble is not sent
	// thousands of requests each time. A few bad reports hold no others up.
	maxFailures = 16
)

type reconciler struct {
	client   client.Client
	recorder events.EventRecorder
}

// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=machineconfignodes,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=machineconfignodes/status,verbs=update
// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=machineconfigpools;machineconfigs,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;watch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

func (r *reconciler) Reconcile(ctx context.Context, req request) (ctrl.Result, error) {
	if err := req.validate(); err != nil {
		return ctrl.Result{}, reconcile.TerminalError(err)
	}
	if req == forAllNodes() {
		return ctrl.Result{}, r.reportAll(ctx)
	}
	return ctrl.Result{}, r.report(ctx, req.node)
}

// reportAll fails if any report does. The retry writes only what is still out of date.
func (r *reconciler) reportAll(ctx context.Context) error {
	var nodes corev1.NodeList
	if err := r.client.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing nodes: %w", err)
	}
	var mu sync.Mutex
	var failures int
	var worst error
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentReports)
	for i := 0; i < len(nodes.Items) && ctx.Err() == nil; i++ {
		group.Go(func() error {
			err := r.report(ctx, nodes.Items[i].Name)
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err == nil:
			case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
				// A lost race is retried in silence, and must not hide a real fault.
				if worst == nil {
					worst = err
				}
			default:
				if failures++; failures == maxFailures {
					return err
				}
				worst = err
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return worst
}

// report brings one MachineConfigNode up to date. It reads that first: if another
// worker has meanwhile stored a newer view of the node, this one's write fails.
func (r *reconciler) report(ctx context.Context, name string) error {
	report := &mcfgv1.MachineConfigNode{}
	if err := r.client.Get(ctx, client.ObjectKey{Name: name}, report); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading MachineConfigNode %s: %w", name, err)
	}
	node := &corev1.Node{}
	if err := r.client.Get(ctx, client.ObjectKey{Name: name}, node, client.UnsafeDisableDeepCopy); apierrors.IsNotFound(err) {
		return r.remove(ctx, report)
	} else if err != nil {
		return fmt.Errorf("reading node %s: %w", name, err)
	}
	facts, version, err := r.gather(ctx, node)
	if err != nil {
		return err
	}
	if err = r.storeSpec(ctx, report, facts); err == nil {
		err = r.storeStatus(ctx, report, node, facts, version)
	}
	if err != nil {
		return fmt.Errorf("storing MachineConfigNode %s: %w", name, err)
	}
	return nil
}

// gather also returns the version of the node's current config.
func (r *reconciler) gather(ctx context.Context, node *corev1.Node) (insight.Facts, string, error) {
	var pools mcfgv1.MachineConfigPoolList
	if err := r.client.List(ctx, &pools, client.UnsafeDisableDeepCopy); err != nil {
		return insight.Facts{}, "", fmt.Errorf("listing pools: %w", err)
	}
	at := membership.NewResolver(pools.Items).Assign(node)
	facts := insight.Facts{Node: nodestate.Of(node), Rivals: at.Rivals}
	for i := range pools.Items {
		if pools.Items[i].Name == at.Pool {
			facts.Pool = &pools.Items[i]
		}
	}
	current := &mcfgv1.MachineConfig{}
	if err := r.client.Get(ctx, client.ObjectKey{Name: facts.Node.Current}, current, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return insight.Facts{}, "", fmt.Errorf("reading MachineConfig %s: %w", facts.Node.Current, err)
	}
	return facts, versionOf(current), nil
}

func (r *reconciler) storeSpec(ctx context.Context, report *mcfgv1.MachineConfigNode, facts insight.Facts) error {
	spec := facts.Spec(report.Spec)
	owners := []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: facts.Node.Name, UID: facts.Node.UID}}
	if spec == report.Spec && equality.Semantic.DeepEqual(owners, report.OwnerReferences) {
		return nil
	}
	report.Name, report.Spec, report.OwnerReferences = facts.Node.Name, spec, owners
	if report.UID == "" {
		return r.client.Create(ctx, report)
	}
	return r.client.Update(ctx, report)
}

func (r *reconciler) storeStatus(ctx context.Context, report *mcfgv1.MachineConfigNode, node *corev1.Node, facts insight.Facts, version string) error {
	before := report.Status
	report.Status = facts.Status(report, version, metav1.Now())
	if equality.Semantic.DeepEqual(before, report.Status) {
		return nil
	}
	if err := r.client.Status().Update(ctx, report); err != nil {
		return err
	}
	// Events that differ only in their note are merged; the related config keeps updates apart.
	config := &mcfgv1.MachineConfig{ObjectMeta: metav1.ObjectMeta{Name: report.Status.ConfigVersion.Desired}}
	for _, event := range facts.Story(before, report.Status) {
		kind := corev1.EventTypeNormal
		if event.Warning {
			kind = corev1.EventTypeWarning
		}
		r.recorder.Eventf(node, config, kind, event.Reason, "Update", "%s", message.Note(event.Note))
	}
	return nil
}

// remove does at once what the garbage collector would do in time.
func (r *reconciler) remove(ctx context.Context, report *mcfgv1.MachineConfigNode) error {
	if report.UID == "" {
		return nil
	}
	if err := r.client.Delete(ctx, report, client.Preconditions{UID: &report.UID}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting MachineConfigNode %s: %w", report.Name, err)
	}
	return nil
}
