package maintenance

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/poolspec"
	"github.com/machinist-dev/machinist/internal/kube"
	"github.com/machinist-dev/machinist/internal/kube/nodecache"
	"github.com/machinist-dev/machinist/internal/kube/requeue"
	"github.com/machinist-dev/machinist/internal/protocol"
)

type rebootReconciler struct {
	client   client.Client
	live     client.Reader
	recorder events.EventRecorder
}

// SetupRebootRequired adds the controller that turns a distribution's "reboot required" flag
// into a NodeMaintenance, if the pool's RolloutPolicy asks for that.
func SetupRebootRequired(mgr ctrl.Manager) error {
	r := &rebootReconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), recorder: mgr.GetEventRecorder("machinist-reboot-required")}
	flagged := handler.EnqueueRequestsFromMapFunc(nodecache.NodesWhere(r.client, func(node *corev1.Node) bool {
		return protocol.ReportOf(node).RebootRequired != ""
	}))
	specChanged := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	return ctrl.NewControllerManagedBy(mgr).
		Named("reboot-required").
		For(&corev1.Node{}, builder.WithPredicates(predicate.Or[client.Object](predicate.AnnotationChangedPredicate{}, predicate.LabelChangedPredicate{}))).
		Watches(&machinistv1.NodeMaintenance{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, request client.Object) []ctrl.Request {
			return []ctrl.Request{{NamespacedName: client.ObjectKey{Name: request.(*machinistv1.NodeMaintenance).Spec.NodeName}}}
		})).
		Watches(&machinistv1.RolloutPolicy{}, flagged, specChanged).
		Watches(&mcfgv1.MachineConfigPool{}, flagged, specChanged).
		WithOptions(requeue.API().Options(1)).
		Complete(requeue.Quietly(r))
}

// +kubebuilder:rbac:groups=machinist.dev,resources=nodemaintenances,verbs=get;list;watch;create;delete
// +kubebuilder:rbac:groups=machinist.dev,resources=rolloutpolicies,verbs=get;list;watch
// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=machineconfigpools,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

func (r *rebootReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	v, err := gatherReboot(ctx, r.client, req.Name)
	if err == nil && v.next() != nothing {
		// A cache can show the flag of the last boot, and already lack its request.
		v, err = gatherReboot(ctx, r.live, req.Name)
	}
	if err != nil {
		return ctrl.Result{}, err
	}
	switch v.next() {
	case createRequest:
		err = r.client.Create(ctx, &machinistv1.NodeMaintenance{
			ObjectMeta: metav1.ObjectMeta{Name: requestName(req.Name)},
			Spec: machinistv1.NodeMaintenanceSpec{
				NodeName: req.Name, Action: machinistv1.MaintenanceReboot,
				Requester: machinistv1.RebootRequiredRequester, Reason: "The host says that it needs a reboot",
			},
		})
		if err == nil {
			logf.FromContext(ctx).Info("Asked for the reboot that a host needs")
		}
	case deleteRequest:
		err = r.client.Delete(ctx, v.request, client.Preconditions{UID: &v.request.UID, ResourceVersion: &v.request.ResourceVersion})
	case ignoreFlag:
		err = r.ignoreFlag(ctx, v.node)
	default:
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, client.IgnoreNotFound(err)
}

// rebootView is a node's flag, and what has been done about it.
type rebootView struct {
	// node and request are nil if there is none.
	node    *corev1.Node
	request *machinistv1.NodeMaintenance
	// flagged says that the host wants a reboot, and ignored that one has not helped.
	flagged, ignored bool
	// enabled says that the policy of a flagged node's pool asks for reboots.
	enabled bool
}

type step int

const (
	nothing step = iota
	createRequest
	deleteRequest
	// ignoreFlag records that the flag has survived a reboot, or, if the flag has gone since, removes that record.
	ignoreFlag
)

func (v rebootView) next() step {
	wanted := v.flagged && v.enabled && !v.ignored
	switch {
	case v.ignored && !v.flagged:
		return ignoreFlag
	case v.request == nil && wanted:
		return createRequest
	case v.request == nil, v.request.Spec.Requester != machinistv1.RebootRequiredRequester, v.request.DeletionTimestamp != nil:
		return nothing
	}
	switch phase := v.request.Status.Phase; {
	case phase == machinistv1.MaintenanceCompleted && v.flagged && !v.ignored:
		return ignoreFlag
	case phase == machinistv1.MaintenanceCompleted, v.node == nil, !wanted && phase != machinistv1.MaintenanceRebooting:
		return deleteRequest
	default:
		return nothing
	}
}

// gatherReboot reads the request before the Node. The Node then has the flag of the
// boot that completed the request, and any mark that was set before the request was deleted.
func gatherReboot(ctx context.Context, from client.Reader, name string) (rebootView, error) {
	v := rebootView{node: &corev1.Node{}, request: &machinistv1.NodeMaintenance{}}
	if err := from.Get(ctx, client.ObjectKey{Name: requestName(name)}, v.request); apierrors.IsNotFound(err) {
		v.request = nil
	} else if err != nil {
		return rebootView{}, fmt.Errorf("reading the request: %w", err)
	}
	if err := from.Get(ctx, client.ObjectKey{Name: name}, v.node); apierrors.IsNotFound(err) {
		return rebootView{request: v.request}, nil
	} else if err != nil {
		return rebootView{}, fmt.Errorf("reading the node: %w", err)
	}
	n := protocol.Of(v.node)
	v.flagged, v.ignored = n.RebootRequired != "", n.RebootRequiredIgnored
	if !v.flagged || n.Excluded {
		return v, nil
	}

	pools, err := nodecache.Pools(ctx, from)
	if err != nil {
		return rebootView{}, err
	}
	policy := &machinistv1.RolloutPolicy{}
	if pool := poolspec.NewResolver(pools).Assign(v.node).Pool; pool != "" {
		if err := from.Get(ctx, client.ObjectKey{Name: pool}, policy); client.IgnoreNotFound(err) != nil {
			return rebootView{}, fmt.Errorf("reading RolloutPolicy %s: %w", pool, err)
		}
	}
	v.enabled = policy.Spec.RebootWhenRequired
	return v, nil
}

// requestName is the same for every leader, so that a node has at most one request.
func requestName(node string) string {
	name := "reboot-required-" + node
	if len(name) <= validation.DNS1123SubdomainMaxLength {
		return name
	}
	sum := sha256.Sum256([]byte(node))
	return fmt.Sprintf("%s-%x", strings.TrimRight(name[:200], ".-"), sum[:8])
}

func (r *rebootReconciler) ignoreFlag(ctx context.Context, node *corev1.Node) error {
	next, bootID := node.DeepCopy(), protocol.ReportOf(node).RebootRequired
	protocol.IgnoreRebootRequired(next, bootID)
	if err := kube.Patch(ctx, r.client, node, next); err != nil {
		return fmt.Errorf("patching the node: %w", err)
	}
	if bootID != "" {
		r.recorder.Eventf(next, nil, corev1.EventTypeWarning, "RebootStillRequired", "Reboot",
			"The host still says that it needs a reboot, just after one. It is not rebooted again until its flag has gone, "+
				"or the Node's annotation %s is removed", machinistv1.RebootRequiredIgnoredAnnotation)
	}
	return nil
}
