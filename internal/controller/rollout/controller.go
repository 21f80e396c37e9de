// Package rollout takes each pool's nodes to its target, within its budget.
// Package budget makes the decisions; this one reads, stores and reports.
package rollout

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/budget"
)

// concurrentOrders bounds the Node patches that one pool has in flight.
const concurrentOrders = 16

type reconciler struct {
	client   client.Client
	live     client.Reader
	recorder events.EventRecorder
	// ownNode is the node that this manager runs on, if any.
	ownNode string
}

// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=machineconfigpools;machineconfigs,verbs=get;list;watch
// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=machineconfigpools/status,verbs=update
// +kubebuilder:rbac:groups=machinist.dev,resources=rolloutpolicies,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	p, err := r.decide(ctx, r.client, req.Name)
	if err == nil && p.needsFreshView() {
		p, err = r.decide(ctx, r.live, req.Name)
	}
	if err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	// The ledger goes first. If a pause or another leader got in since the pool
	// was read, this write fails and no node hears of the decision.
	if err := r.store(ctx, p); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if err := r.deliver(ctx, p); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: p.recheck}, nil
}

// pass is a view of a pool and what follows from it.
type pass struct {
	*view
	orders []budget.Order
	status mcfgv1.MachineConfigPoolStatus
	// recheck is when the status will be out of date with no event to say so.
	recheck time.Duration
}

func (r *reconciler) decide(ctx context.Context, from client.Reader, pool string) (*pass, error) {
	v, err := gather(ctx, from, pool)
	if err != nil {
		return nil, err
	}
	v.input.Last = r.ownNode
	now := metav1.Now()
	decision := budget.Decide(v.input, now)
	v.input.Proof = decision.Proof
	if halt := v.newHalt(); halt != nil {
		if err := findChanges(ctx, from, halt); err != nil {
			return nil, err
		}
	}
	p := &pass{
		view: v, orders: decision.Orders,
		status: nextStatus(v, decision.Slots, now), recheck: untilSlow(decision.Slots, now.Time),
	}
	if left := v.soakEnd().Sub(now.Time); left > 0 && (p.recheck == 0 || left < p.recheck) {
		p.recheck = left
	}
	return p, nil
}

// needsFreshView reports whether the pass would do something that a stale cache
// could make wrong, and so has to be made again from the API server's own word.
func (p *pass) needsFreshView() bool {
	return len(p.orders) > 0 || p.holderMissing || p.completes() || p.addsSlot() ||
		!equality.Semantic.DeepEqual(p.pool.Status.Proof, p.status.Proof)
}

func (p *pass) completes() bool {
	name := p.status.Configuration.Name
	return name != "" && name != p.pool.Status.Configuration.Name
}

func (p *pass) addsSlot() bool {
	held := holders(p.pool)
	for _, slot := range p.status.Slots {
		if _, ok := held[slot.Node]; !ok {
			return true
		}
	}
	return false
}

func (r *reconciler) store(ctx context.Context, p *pass) error {
	if equality.Semantic.DeepEqual(p.pool.Status, p.status) {
		return nil
	}
	next := p.pool.DeepCopy()
	next.Status = p.status
	if err := r.client.Status().Update(ctx, next); err != nil {
		return fmt.Errorf("storing the pool's status: %w", err)
	}
	r.announceStatus(p)
	r.announceProof(p)
	return nil
}

// deliver writes the orders to their nodes. One that fails leaves its slot
// unused, and the next pass gives it again or withdraws it.
func (r *reconciler) deliver(ctx context.Context, p *pass) error {
	errs := make([]error, len(p.orders))
	var group errgroup.Group
	group.SetLimit(concurrentOrders)
	for i, order := range p.orders {
		group.Go(func() error {
			errs[i] = r.write(ctx, p.nodes[order.Node], order)
			return errs[i]
		})
	}
	err := group.Wait()

	var delivered []budget.Order
	for i, order := range p.orders {
		if errs[i] == nil {
			delivered = append(delivered, order)
		}
	}
	r.announceOrders(p, delivered)
	return err
}

func (r *reconciler) write(ctx context.Context, node *corev1.Node, order budget.Order) error {
	next := node.DeepCopy()
	number := strconv.FormatInt(order.Admission, 10)
	if order.Withdraw {
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, machinistv1.WithdrawnAnnotation, number)
	} else {
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, machinistv1.AdmissionAnnotation, number)
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, mcfgv1.DesiredConfigAnnotation, order.Config)
	}
	if order.Retry != "" {
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, machinistv1.RetryAnnotation, order.Retry)
	}
	// Under the resourceVersion, an order from a leader that froze is void as
	// soon as its successor has written to the Node.
	if err := r.client.Patch(ctx, next, client.MergeFromWithOptions(node, client.MergeFromWithOptimisticLock{})); err != nil {
		return client.IgnoreNotFound(fmt.Errorf("writing admission %d to node %s: %w", order.Admission, node.Name, err))
	}
	if order.Withdraw {
		logf.FromContext(ctx).Info("Withdrew an unused slot", "node", node.Name)
	} else {
		logf.FromContext(ctx).Info("Aimed a node", "node", node.Name, "config", order.Config)
	}
	return nil
}
