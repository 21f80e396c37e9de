package observer

import (
	"encoding/json"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
)

// The observer knows two pools: CustomPool has the Linux nodes with CustomLabel, and
// worker the others. Their maxUnavailable is a number that never falls.
const (
	CustomPool  = "blue"
	CustomLabel = "node-role.kubernetes.io/" + CustomPool
)

type node struct {
	*corev1.Node
	// pool is the UID of the node's pool, and outSince when it was first both in that and out.
	pool     types.UID
	outSince int64
	// ours says that this pool has taken it out.
	ours bool
}

func (n node) current() string { return n.Annotations[mcfgv1.CurrentConfigAnnotation] }
func (n node) desired() string { return n.Annotations[mcfgv1.DesiredConfigAnnotation] }
func (n node) order() string {
	return n.Annotations[machinistv1.SequenceAnnotation] + "/" + n.desired()
}
func (n node) done() bool      { return n.Annotations[mcfgv1.StateAnnotation] == string(mcfgv1.NodeDone) }
func (n node) ownCordon() bool { return n.private(machinistv1.DrainAnnotation).Cordoned }

// private has the fields of the JSON annotations that the observer needs.
type private struct {
	Cordoned             bool
	Attempt, Maintenance string
	Phase                machinistv1.Phase
	RebootStarted        struct{ Request string }
}

func (n node) private(key string) (p private) {
	// A missing annotation has no fields.
	_ = json.Unmarshal([]byte(n.Annotations[key]), &p)
	return p
}

// sent reports whether the node has an order for another config, and has not declined it.
func (n node) sent() bool {
	waits := []machinistv1.Phase{machinistv1.PhaseAwaitingConfigs, machinistv1.PhaseAwaitingSlot}
	report := n.private(machinistv1.ReportAnnotation)
	declined := report.Attempt == n.order() && slices.Contains(waits, report.Phase)
	return n.desired() != "" && n.desired() != n.current() && !declined
}

func (n node) unavailable() bool {
	return n.Spec.Unschedulable || n.Status.Conditions[0].Status != corev1.ConditionTrue
}

type pool struct {
	*mcfgv1.MachineConfigPool
	revision, pausedSince int64
	// inForce says that a client could have read the pause with Updating=False.
	inForce bool
	reached string
	// allowedUntil is the last revision at which it allowed removals.
	allowedUntil int64
}

// grant is a slot that a node was given.
type grant struct {
	pool types.UID
	slot mcfgv1.Slot
	// read is the version of the pool that the slot was written over. All that happened
	// before it was there to be seen.
	read int64
}

func (j *judge) poolChanged(object *mcfgv1.MachineConfigPool, deleted bool) {
	p := j.pools[object.Name]
	if p == nil {
		p = &pool{MachineConfigPool: &mcfgv1.MachineConfigPool{}}
		j.pools[object.Name] = p
	}
	for _, slot := range object.Status.Slots {
		if !slices.ContainsFunc(p.Status.Slots, func(s mcfgv1.Slot) bool { return s.NodeUID == slot.NodeUID && s.Sequence == slot.Sequence }) {
			j.grants[slot.NodeUID] = append(j.grants[slot.NodeUID], grant{pool: object.UID, slot: slot, read: p.revision})
		}
	}
	if metav1.HasAnnotation(p.ObjectMeta, machinistv1.AllowRemovalAnnotation) {
		p.allowedUntil = j.revision
	}
	if !p.Spec.Paused {
		p.pausedSince = j.revision
	}
	updating := slices.ContainsFunc(object.Status.Conditions, func(c mcfgv1.Condition) bool {
		return c.Type == mcfgv1.PoolUpdating && c.Status == metav1.ConditionTrue
	})
	p.MachineConfigPool, p.revision, p.inForce = object, j.revision, object.Spec.Paused && (p.inForce || !updating)
	if name := object.Status.Configuration.Name; name != "" && name != p.reached && object.Status.MachineCount > 0 {
		p.reached = name
		j.Rollouts++
	}
	if deleted {
		delete(j.pools, object.Name)
	}
	for _, n := range j.nodes {
		j.place(n)
	}
}

func (j *judge) poolOf(n *node) *pool {
	if _, labelled := n.Labels[CustomLabel]; labelled {
		// One that has not been sent to the custom pool may be either pool's, and is counted in neither.
		if PoolOf(n.desired()) != CustomPool {
			return nil
		}
		return j.pools[CustomPool]
	}
	if n.Labels[corev1.LabelOSStable] != "linux" {
		return nil
	}
	return j.pools[mcfgv1.WorkerPool]
}

// place follows a node into and out of pools, and of service.
func (j *judge) place(n *node) {
	var uid types.UID
	if p := j.poolOf(n); p != nil {
		uid = p.UID
	}
	adopted := n.current() == "" && len(j.configs[n.desired()]) == 0
	out := n.unavailable() || (!adopted && (n.sent() || n.Annotations[mcfgv1.StateAnnotation] == string(mcfgv1.NodeWorking)))
	if uid != n.pool || !out {
		n.pool, n.outSince, n.ours = uid, 0, false
	}
	if out && n.outSince == 0 {
		n.outSince = j.revision
	}
}

// grantOf returns a node's pool and its slot there, or no pool if the slot is one that
// has been deleted or left. No manager can act on what follows its last look.
func (j *judge) grantOf(n *node) (*pool, grant) {
	sequence, _ := strconv.ParseInt(n.Annotations[machinistv1.SequenceAnnotation], 10, 64)
	for _, g := range slices.Backward(j.grants[n.UID]) {
		// A maintenance needs no order to the daemon, and so leaves the Node's number alone.
		if (g.slot.Sequence != sequence && n.private(machinistv1.OrderAnnotation).Maintenance == "") || g.slot.Purpose == mcfgv1.SlotHandover {
			continue
		}
		if p := j.poolOf(n); p != nil && p.UID == g.pool {
			return p, g
		}
		return nil, g
	}
	j.violatef("%s was started with no slot", n.Name)
	return nil, grant{}
}

func (j *judge) checkPause(n *node) {
	if p, g := j.grantOf(n); p != nil && p.Spec.Paused && (p.inForce || p.pausedSince <= g.read) {
		j.violatef("%s was sent to %s while pool %s was paused", n.Name, n.desired(), p.Name)
	}
}

// checkBudget counts the nodes that the pool has taken out, and those that were out
// for other reasons before it decided to take this one.
func (j *judge) checkBudget(n *node) {
	p, g := j.grantOf(n)
	if p == nil {
		return
	}
	var out []string
	for _, other := range j.nodes {
		// One that has come in mid-update waits, in service, until there is room.
		known := other.outSince != 0 && other.outSince <= g.read && other.unavailable()
		if other == n || (other.pool == p.UID && (other.ours || known)) {
			out = append(out, other.Name)
		}
	}
	j.checkQuorum(n, g)
	limit := 1
	if p.Spec.MaxUnavailable != nil {
		limit = p.Spec.MaxUnavailable.IntValue()
	}
	if n.ours = true; len(out) > limit {
		j.violatef("taking out %s has put pool %s past its budget of %d: %v", n.Name, p.Name, limit, slices.Sorted(slices.Values(out)))
	}
}
