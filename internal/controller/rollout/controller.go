// Package rollout takes each pool's nodes to its target, within its budget.
// Package schedule makes the decisions; this one reads, stores and reports.
package rollout

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/kube"
	"github.com/machinist-dev/machinist/internal/kube/requeue"
	"github.com/machinist-dev/machinist/internal/kube/timing"
	"github.com/machinist-dev/machinist/internal/rollout/schedule"
)

// concurrentOrders bounds the Node patches that one pool has in flight.
const concurrentOrders = 16

type reconciler struct {
	client   client.Client
	live     client.Reader
	recorder events.EventRecorder
	// ownNode is the node that this manager runs on, if any.
	ownNode   string
	timings   timing.Timings
	forecasts change.ForecastMemo
	tempo     requeue.Tempo
	records   *records
}

// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=machineconfigpools;machineconfigs,verbs=get;list;watch
// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=machineconfigpools/status,verbs=update
// +kubebuilder:rbac:groups=machinist.dev,resources=rolloutpolicies;nodemaintenances,verbs=get;list;watch
// +kubebuilder:rbac:groups=operator.openshift.io,resources=machineconfigurations,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	// The cached pool mostly lacks the last pass's write, so that this one's would fail.
	pool := &mcfgv1.MachineConfigPool{}
	if err := r.live.Get(ctx, req.NamespacedName, pool); apierrors.IsNotFound(err) {
		return ctrl.Result{}, r.reportPolicy(ctx, req.Name, false)
	} else if err != nil {
		return ctrl.Result{}, fmt.Errorf("reading the pool: %w", err)
	}
	p, err := r.decide(ctx, pool)
	if err == nil && p.needsFreshView() {
		p, err = r.decideAfresh(ctx, pool)
	}
	if err != nil {
		return ctrl.Result{}, err
	}
	// The ledger goes first. If a pause or another leader got in since the pool
	// was read, this write fails and no node hears of the decision.
	if err := r.store(ctx, p); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if err := errors.Join(r.deliver(ctx, p), r.keepRecord(ctx, p), r.endRemoval(ctx, p), r.reportPolicy(ctx, req.Name, true)); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: p.recheck}, nil
}

// pass is a view of a pool and what follows from it.
type pass struct {
	*view
	decision schedule.Decision
	status   mcfgv1.MachineConfigPoolStatus
	// recheck is when the status will be out of date with no event to say so.
	recheck time.Duration
}

func (r *reconciler) decide(ctx context.Context, pool *mcfgv1.MachineConfigPool) (*pass, error) {
	v, err := r.gather(ctx, source{Reader: r.client, cached: true}, pool)
	if err != nil {
		return nil, err
	}
	v.holdForLost()
	return conclude(ctx, r.client, v)
}

// decideAfresh decides on the API server's own word, and looks at the pods of the
// nodes that it would admit.
func (r *reconciler) decideAfresh(ctx context.Context, pool *mcfgv1.MachineConfigPool) (*pass, error) {
	v, err := r.gather(ctx, source{Reader: r.live}, pool)
	if err == nil {
		err = v.checkInstallation(ctx, r.live)
	}
	if err == nil {
		v.holdForLost()
		err = r.survey(ctx, v)
	}
	if err != nil {
		return nil, err
	}
	return conclude(ctx, r.live, v)
}

func conclude(ctx context.Context, from client.Reader, v *view) (*pass, error) {
	// A window or a request that has vanished with its CRD must free nothing either.
	decision := schedule.Decision{State: v.input.State}
	if v.dismantled == "" {
		decision = schedule.Decide(v.input, v.now)
	}
	v.input.Canary = decision.Canary
	if halt := v.halt(); halt != nil && halt.Pool == "" && len(halt.ChangeIDs) == 0 {
		if err := findChanges(ctx, from, halt); err != nil {
			return nil, err
		}
	}
	return &pass{view: v, decision: decision, status: nextStatus(v, decision), recheck: untilNext(v, decision.Slots)}, nil
}

// untilNext returns the time until the clock alone changes something, or zero if it never will.
func untilNext(v *view, slots []mcfgv1.Slot) (wait time.Duration) {
	times := append(v.input.Deadlines(), v.soakEnd(), v.windowChange, v.lost.graceEnd)
	if v.dismantled != "" {
		times = append(times, v.now.Add(v.installPoll))
	}
	for _, slot := range slots {
		times = append(times, slot.Since.Add(slowAfter), slot.Since.Add(schedule.AnswerTimeout))
	}
	for _, at := range times {
		if left := at.Sub(v.now.Time); left > 0 && (wait == 0 || left < wait) {
			wait = left
		}
	}
	return wait
}

// needsFreshView reports whether the pass would do something that a stale cache
// could make wrong, and so has to be made again from the API server's own word.
func (p *pass) needsFreshView() bool {
	before, after, same := p.pool.Status, p.status, equality.Semantic.DeepEqual
	return p.holderMissing || len(p.lost.remedies) > 0 || p.record.UID != p.pool.UID || p.completes() ||
		p.decision.NeedsFreshView(before.Slots, before.Canary) || before.EtcdNodes != after.EtcdNodes ||
		!same(before.NodeSelectors, after.NodeSelectors) || !same(before.Dependencies, after.Dependencies)
}

func (p *pass) completes() bool {
	name := p.status.Configuration.Name
	return name != "" && name != p.pool.Status.Configuration.Name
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

// keepRecord leaves the record alone while the pool has no target of its own, or lacks something that it had.
func (r *reconciler) keepRecord(ctx context.Context, p *pass) error {
	if p.input.Target == "" || p.dismantled != "" {
		return nil
	}
	return r.records.write(ctx, p.pool.Name, recordOf(p.pool, p.status))
}

// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=machineconfigpools,verbs=patch

// endRemoval takes the annotation allow-removal off a pool that has finished a rollout.
// Left there, it would let the next accident through.
func (r *reconciler) endRemoval(ctx context.Context, p *pass) error {
	if !p.input.AllowRemoval || !p.completes() || !p.status.Conditions.IsTrue(mcfgv1.PoolUpdated) {
		return nil
	}
	next := p.pool.DeepCopy()
	delete(next.Annotations, machinistv1.AllowRemovalAnnotation)
	if err := r.client.Patch(ctx, next, client.MergeFrom(p.pool)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("removing the annotation %s: %w", machinistv1.AllowRemovalAnnotation, err)
	}
	return nil
}

// deliver writes the orders to their nodes. One that fails leaves its slot
// unused, and the next pass gives it again or withdraws it.
func (r *reconciler) deliver(ctx context.Context, p *pass) error {
	written := make([]bool, len(p.decision.Orders))
	err := requeue.Each(p.decision.Orders, concurrentOrders, func(i int, order schedule.Order) error {
		err := r.write(ctx, p.nodes[order.Node], order)
		written[i] = err == nil
		return err
	})
	var delivered []schedule.Order
	for i, order := range p.decision.Orders {
		if written[i] {
			delivered = append(delivered, order)
		}
	}
	r.announceOrders(p, delivered)
	return err
}

func (r *reconciler) write(ctx context.Context, node *corev1.Node, order schedule.Order) error {
	next := node.DeepCopy()
	order.Apply(next)
	// Under the resourceVersion, an order from a leader that froze is void as
	// soon as its successor has written to the Node.
	if err := kube.Patch(ctx, r.client, node, next); err != nil {
		return client.IgnoreNotFound(fmt.Errorf("writing admission %d to node %s: %w", order.Sequence, node.Name, err))
	}
	log := logf.FromContext(ctx).WithValues("node", node.Name)
	if order.Session != nil {
		log = log.WithValues("maintenance", order.Session.ID, "hold", order.Session.HeldBy, "reboot", order.Session.Reboot)
	}
	switch {
	case !order.Withdraw:
		log.Info("Aimed a node", "config", order.Config)
	case order.Session != nil:
		log.Info("Changed a node's maintenance")
	case order.Untaint:
		log.Info("Removed the taint of a configured node")
	case order.Join != "":
		log.Info("Recorded that a node has joined the pool")
	default:
		log.Info("Withdrew an unused slot")
	}
	return nil
}
