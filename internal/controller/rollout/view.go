package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
	"github.com/machinist-dev/machinist/internal/config/poolspec"
	"github.com/machinist-dev/machinist/internal/kube/install"
	"github.com/machinist-dev/machinist/internal/kube/nodecache"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/internal/rollout/schedule"
)

// view is a pool and its nodes at one moment.
type view struct {
	pool *mcfgv1.MachineConfigPool
	// input has the pool's Canary as stored, and after the decision the next one.
	input schedule.Pool
	limit poolspec.Limit
	// invalid is what is wrong with the pool's spec.
	invalid error
	// dismantled says why no order may be given, if a CRD is on its way out.
	dismantled string
	// installPoll is how soon to check again then.
	installPoll time.Duration
	// crds is nil in a view from the cache.
	crds install.CRDs
	// present is what the pool has of the objects that it depends on, and lost what it lacks.
	present present
	lost    lost
	// record is the pool's, or that of an earlier pool of its name, or empty.
	record record
	// targetIgnored says that spec.configuration names a config that the manager has not set.
	targetIgnored bool
	// selectors is the next status.nodeSelectors.
	selectors []metav1.LabelSelector

	now metav1.Time

	// policy is empty if the pool has none.
	policy machinistv1.RolloutPolicySpec
	// windowChange is when a window next opens or closes, and badWindows why none can.
	windowChange time.Time
	badWindows   error

	// members are the nodes that the pool manages.
	members []schedule.Node
	// excluded and contested are the nodes that it selects and must leave alone.
	excluded, contested []string
	// orphans are the nodes that it selects, and whose own pool has been deleted.
	orphans []*corev1.Node
	// rivals are the other pools that select the contested nodes.
	rivals []string
	// nodes are the members, slot holders and canaries as read. They are not to be changed.
	nodes map[string]*corev1.Node
	// holderMissing says that a slot's Node was not seen: deleted, or too new for the cache.
	holderMissing bool
}

// source is the cache, or the API server.
type source struct {
	client.Reader
	cached bool
}

// gather takes a pool that was read before the nodes. A ledger that is older than the nodes
// is caught by its resourceVersion; a newer one could name a node that the list
// lacks, and have its slot freed as if the node were deleted. The requests come last,
// so that none that a ledger or a Node names can pass for deleted either.
func (r *reconciler) gather(ctx context.Context, from source, pool *mcfgv1.MachineConfigPool) (*view, error) {
	pools, err := nodecache.Pools(ctx, from)
	if err != nil {
		return nil, err
	}
	// The status speaks for this generation, so its members have to be this selector's.
	others := slices.DeleteFunc(pools, func(p mcfgv1.MachineConfigPool) bool { return p.Name == pool.Name })
	// A policy that is newer than the nodes could set to work one that was changed before it.
	policy := &machinistv1.RolloutPolicy{}
	if err := from.Get(ctx, client.ObjectKey{Name: pool.Name}, policy); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading the pool's RolloutPolicy: %w", err)
	}
	var nodes corev1.NodeList
	if err := from.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	var requests machinistv1.NodeMaintenanceList
	if err := from.List(ctx, &requests, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing NodeMaintenances: %w", err)
	}

	disruption := &operatorv1.MachineConfiguration{}
	if err := from.Get(ctx, client.ObjectKey{Name: operatorv1.MachineConfigurationName}, disruption); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading the node disruption policy: %w", err)
	}

	r.tempo.Saw(len(nodes.Items))
	v := newView(pool, others, nodes.Items)
	v.now, v.installPoll, v.input.Last = metav1.NewTime(r.timings.Clock.Now()), r.timings.InstallPoll, r.ownNode
	if v.record, err = r.records.read(ctx, pool); err != nil {
		return nil, err
	}
	v.present = present{policy: policy.UID, disruption: disruption.UID != ""}
	v.setPolicy(policy.Spec)
	for i := range requests.Items {
		if request := &requests.Items[i]; v.nodes[request.Spec.NodeName] != nil {
			v.input.Requests = append(v.input.Requests, schedule.RequestOf(request))
		}
	}
	return v, r.readConfigs(ctx, from, v, disruption)
}

// checkInstallation comes after all that a decision is made from has been read.
func (v *view) checkInstallation(ctx context.Context, live client.Reader) (err error) {
	v.crds, err = install.ReadCRDs(ctx, live)
	v.dismantled = v.crds.Dismantled()
	return err
}

func newView(pool *mcfgv1.MachineConfigPool, others []mcfgv1.MachineConfigPool, nodes []corev1.Node) *view {
	resolver := poolspec.NewResolver(append(slices.Clip(others), *pool))
	v := &view{pool: pool, nodes: map[string]*corev1.Node{}, selectors: resolver.SelectorsToRecord(pool.Name, nodes)}
	places, count := make([]poolspec.Assignment, len(nodes)), len(pool.Status.Slots)
	for i := range nodes {
		if places[i] = resolver.Assign(&nodes[i]); places[i].Pool == pool.Name {
			count++
		}
	}
	v.members, v.input.Nodes = make([]schedule.Node, 0, count), make([]schedule.Node, 0, count)
	held := holders(pool)
	// A canary that has left the pool must not pass for deleted.
	canaries := sets.New[string]()
	for _, c := range pool.Status.Canary.Canaries {
		canaries.Insert(c.Node)
	}
	for i := range nodes {
		node := &nodes[i]
		uid, holds := held[node.Name]
		if places[i].Pool == "" && places[i].Next == pool.Name {
			v.orphans = append(v.orphans, node)
		}
		if at := places[i]; !holds && !canaries.Has(node.Name) && at.Pool != pool.Name && at.Pool != "" {
			continue
		}
		n := v.place(protocol.Of(node), places[i])
		n.LastPool = poolspec.LastPool(node)
		if holds && uid == node.UID {
			delete(held, node.Name)
		}
		if holds || canaries.Has(n.Name) || n.Standing == schedule.Member {
			v.input.Nodes = append(v.input.Nodes, n)
			v.nodes[node.Name] = node
		}
	}
	v.holderMissing = len(held) > 0
	// A cache lists in no fixed order, and status must not change with it.
	slices.SortFunc(v.input.Nodes, func(a, b schedule.Node) int { return strings.Compare(a.Name, b.Name) })

	_, selectorErr := poolspec.Selector(pool)
	limit, limitErr := poolspec.LimitOf(pool, len(v.members))
	v.limit, v.invalid = limit, errors.Join(selectorErr, limitErr)

	v.input.Name, v.input.Limit = pool.Name, max(limit.Nodes, 1)
	v.input.Slots, v.input.Canary = pool.Status.Slots, pool.Status.Canary
	v.input.UpdateIsNext = pool.Status.UpdateIsNext
	v.input.Settled = pool.Status.Configuration.Name
	v.input.Retry = pool.Annotations[machinistv1.RetryAnnotation]
	v.input.Peers, v.input.ControlPlane = peersOf(others, places), controlPlaneOf(others, nodes, places)
	v.input.EtcdNodes = etcdNodes(pool, pool.Status.EtcdNodes)
	v.input.Paused = pool.Spec.Paused || pool.DeletionTimestamp != nil || v.invalid != nil
	v.input.AllowRemoval = metav1.HasAnnotation(pool.ObjectMeta, machinistv1.AllowRemovalAnnotation)
	return v
}

// place files a node under members, excluded or contested, if it is any of them.
func (v *view) place(n protocol.Node, at poolspec.Assignment) schedule.Node {
	node := schedule.Node{Node: n, Standing: schedule.Moved}
	switch {
	case n.Excluded:
		if at.Pool == v.pool.Name {
			v.excluded = append(v.excluded, n.Name)
		}
	case at.Pool == v.pool.Name:
		node.Standing, node.Next, node.From = schedule.Member, at.Next, at.From
		v.members = append(v.members, node)
	case at.Pool == "":
		node.Standing = schedule.Stray
		if slices.Contains(at.Rivals, v.pool.Name) {
			v.contested = append(v.contested, n.Name)
			for _, rival := range at.Rivals {
				if rival != v.pool.Name && !slices.Contains(v.rivals, rival) {
					v.rivals = append(v.rivals, rival)
				}
			}
		}
	}
	return node
}

func holders(pool *mcfgv1.MachineConfigPool) map[string]types.UID {
	held := make(map[string]types.UID, len(pool.Status.Slots))
	for _, slot := range pool.Status.Slots {
		held[slot.Node] = slot.NodeUID
	}
	return held
}
