// Package nodestatus keeps a MachineConfigNode for each Node. Package status
// says what goes into it; this one reads and writes.
package nodestatus

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/poolspec"
	"github.com/machinist-dev/machinist/internal/kube/message"
	"github.com/machinist-dev/machinist/internal/kube/nodecache"
	"github.com/machinist-dev/machinist/internal/kube/requeue"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/internal/rollout/status"
)

// maxFailures ends a pass over all nodes, so that an API server in trouble is not
// sent thousands of requests each time. A few bad reports hold no others up.
const maxFailures = 16

type reconciler struct {
	client   client.Client
	live     client.Reader
	recorder events.EventRecorder
	holds    holds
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
	if left := r.holds.left(req.node, time.Now()); left > 0 {
		return ctrl.Result{RequeueAfter: left}, nil
	}
	return ctrl.Result{}, r.report(ctx, req.node)
}

// reportAll fails if any report does. The retry writes only what is still out of date.
// It writes one report at a time, and so yields to the rollout on a busy API server.
func (r *reconciler) reportAll(ctx context.Context) (worst error) {
	var nodes corev1.NodeList
	if err := r.client.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing nodes: %w", err)
	}
	// The pass can take minutes, for which the list would keep each Node's old self in memory.
	names := make([]string, len(nodes.Items))
	for i := range nodes.Items {
		names[i] = nodes.Items[i].Name
	}
	nodes.Items = nil
	for i, failures := 0, 0; i < len(names) && failures < maxFailures; i++ {
		name := names[i]
		if r.holds.left(name, time.Now()) > 0 {
			continue // Its own request is in the queue.
		}
		switch err := r.report(ctx, name); {
		case err == nil:
		case requeue.Throttled(err):
			return err
		case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
			// A lost race is retried in silence, and must not hide a real fault.
			worst = cmp.Or(worst, err)
		default:
			failures, worst = failures+1, err
		}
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
	node, err := r.migrate(ctx, node)
	if err != nil {
		return err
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
func (r *reconciler) gather(ctx context.Context, node *corev1.Node) (status.Facts, string, error) {
	pools, err := nodecache.Pools(ctx, r.client)
	if err != nil {
		return status.Facts{}, "", err
	}
	at := poolspec.NewResolver(pools).Assign(node)
	facts := status.Facts{Node: protocol.Of(node), Rivals: at.Rivals, Next: at.Next}
	for i := range pools {
		if pools[i].Name == at.Pool {
			facts.Pool = &pools[i]
		}
	}
	current := &mcfgv1.MachineConfig{}
	if err := r.client.Get(ctx, client.ObjectKey{Name: facts.Node.Current}, current, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return status.Facts{}, "", fmt.Errorf("reading MachineConfig %s: %w", facts.Node.Current, err)
	}
	return facts, versionOf(current), nil
}

func (r *reconciler) storeSpec(ctx context.Context, report *mcfgv1.MachineConfigNode, facts status.Facts) error {
	spec := facts.Spec(report.Spec)
	owners := []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: facts.Node.Name, UID: facts.Node.UID}}
	if spec == report.Spec && equality.Semantic.DeepEqual(owners, report.OwnerReferences) {
		return nil
	}
	report.Name, report.Spec, report.OwnerReferences = facts.Node.Name, spec, owners
	if report.UID == "" {
		return r.client.Create(ctx, report)
	}
	// This ends the tracking of who wrote which field, which is half of a report's
	// size and of the API server's work on it. A report has one writer.
	report.ManagedFields = []metav1.ManagedFieldsEntry{{}}
	return r.client.Update(ctx, report)
}

func (r *reconciler) storeStatus(ctx context.Context, report *mcfgv1.MachineConfigNode, node *corev1.Node, facts status.Facts, version string) error {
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
