package drain

import (
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/kube/evict"
	"github.com/machinist-dev/machinist/internal/kube/install"
	"github.com/machinist-dev/machinist/internal/kube/nodecache"
	"github.com/machinist-dev/machinist/internal/kube/requeue"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// workers is how many nodes are reconciled at once, and perPool how many of one pool. A
// pool whose evictions hang thus leaves workers for the others.
const workers, perPool = 96, 32

// Setup adds the controller to a manager whose pods run in namespace. An unfinished
// drain is reconciled at least every maxPoll.
func Setup(mgr ctrl.Manager, namespace string, maxPoll time.Duration) error {
	clientset, err := kubernetes.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return fmt.Errorf("making the eviction client: %w", err)
	}
	r := &reconciler{
		client:    mgr.GetClient(),
		live:      mgr.GetAPIReader(),
		recorder:  mgr.GetEventRecorder("machinist-drain"),
		snapshots: newSnapshotReader(mgr.GetClient(), mgr.GetAPIReader()),
		lanes:     requeue.NewLanes(perPool),
		maxPoll:   maxPoll,
		evictor: evict.Evictor{
			Client: clientset,
			// A manager that evicted itself might find no node to come back on,
			// and nobody would finish the drain.
			SparedNamespace: namespace,
			SparedLabels:    labels.SelectorFromSet(labels.Merge(labels.Set(install.Labels()), labels.Set{"app.kubernetes.io/component": "manager"})),
		},
	}
	return ctrl.NewControllerManagedBy(mgr).
		Named("drain").
		For(&corev1.Node{}, builder.WithPredicates(predicate.Funcs{UpdateFunc: hasNewTask})).
		Watches(&mcfgv1.MachineConfigPool{}, handler.EnqueueRequestsFromMapFunc(nodecache.NodesWhere(r.client, func(node *corev1.Node) bool { return marked(protocol.Of(node)) })), builder.WithPredicates(predicate.Funcs{
			// Only a pool that goes, or selects other nodes, can abandon one.
			CreateFunc: func(event.CreateEvent) bool { return false },
			UpdateFunc: predicate.GenerationChangedPredicate{}.Update,
		})).
		WatchesRawSource(r.lanes).
		WithOptions(requeue.API().Options(workers)).
		Complete(requeue.Quietly(r))
}

func hasNewTask(e event.UpdateEvent) bool {
	oldNode, _ := e.ObjectOld.(*corev1.Node)
	newNode, _ := e.ObjectNew.(*corev1.Node)
	before, after := protocol.Of(oldNode), protocol.Of(newNode)
	// Our own reports must not start the next reconcile early.
	before.DrainProgress = after.DrainProgress
	before.OutOfLoadBalancers = before.OutOfLoadBalancers || after.OutOfLoadBalancers
	if after.OwnCordon && !before.OwnCordon {
		before.Cordoned, before.OwnCordon = after.Cordoned, true
	}
	return (before != after || !maps.Equal(protocol.LabelsOfOthers(oldNode), protocol.LabelsOfOthers(newNode))) && concerns(after)
}
