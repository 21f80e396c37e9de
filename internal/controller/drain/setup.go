package drain

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/machinist-dev/machinist/internal/eviction"
	"github.com/machinist-dev/machinist/internal/nodestate"
	"github.com/machinist-dev/machinist/internal/requeue"
)

// workers is how many nodes get a pass at once.
const workers = 16

// Setup adds the controller to a manager whose pods run in namespace.
func Setup(mgr ctrl.Manager, namespace string) error {
	clientset, err := kubernetes.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return fmt.Errorf("making the eviction client: %w", err)
	}
	r := &reconciler{
		client:   mgr.GetClient(),
		live:     mgr.GetAPIReader(),
		recorder: mgr.GetEventRecorder("machinist-drain"),
		evictor: eviction.Evictor{
			Client: clientset,
			// A manager that evicted itself might find no node to come back on,
			// and nobody would finish the drain.
			SparedNamespace: namespace,
			SparedLabels: labels.SelectorFromSet(labels.Set{
				"app.kubernetes.io/name":      "machinist",
				"app.kubernetes.io/component": "manager",
			}),
		},
	}
	return ctrl.NewControllerManagedBy(mgr).
		Named("drain").
		For(&corev1.Node{}, builder.WithPredicates(predicate.Funcs{UpdateFunc: hasNewTask})).
		WithOptions(requeue.API().Options(workers)).
		Complete(requeue.Quietly(r))
}

func hasNewTask(e event.UpdateEvent) bool {
	oldNode, _ := e.ObjectOld.(*corev1.Node)
	newNode, _ := e.ObjectNew.(*corev1.Node)
	before, after := nodestate.Of(oldNode), nodestate.Of(newNode)
	// Our own reports must not set off the next pass ahead of its time.
	before.Draining, before.DrainBlocked = after.Draining, after.DrainBlocked
	return before != after && taskOf(after) != none
}
