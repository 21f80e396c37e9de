package model_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
)

// What a run has to come by if it is to show anything.
const (
	sawTaken    = "a node is taken"
	sawApply    = "a config is applied"
	sawLent     = "a Drain is Ready"
	sawRebooted = "a Reboot is Completed"
	sawPause    = "a pause is in force"
	sawConflict = "a write is refused"
)

// Marks that other people have put on some nodes.
const noScaleDown = "cluster-autoscaler.kubernetes.io/scale-down-disabled"

var foreignTaint = corev1.Taint{Key: "example.com/dedicated", Effect: corev1.TaintEffectNoSchedule}

// oracle judges by what hosts and people have done, and by what any client can read.
// It imports nothing from internal/. Its times are steps, and zero is never.
type oracle struct {
	// broken is the first promise that was not kept.
	broken  string
	seen    map[string]int
	records map[string]*record
	// asked has every request that there has been, by UID.
	asked map[string]*asking
	// paused is since when a client could have relied on the pause.
	paused int
}

// record is what the oracle remembers of a node.
type record struct {
	joined, uncordoned    int
	foreignCordon, marked bool
	// admitted is when the pass began that gave it the slot that it holds.
	admitted int
	// outSince is since when it has been out, and lastLost when it last was by no act of Machinist's.
	outSince, lastLost int
	// lastAsked is when a person last had a request for it, or may still have had a slot for one.
	lastAsked int
	// taken says that Machinist has it out, and gratis that it had been out anyway.
	taken, gratis bool
}

type asking struct {
	at, boots int
}

func (w *world) fail(format string, args ...any) {
	if w.broken == "" {
		w.broken = fmt.Sprintf("step %d: ", w.step) + fmt.Sprintf(format, args...)
	}
}

func lends(r *machinistv1.NodeMaintenance) bool {
	return r.Spec.Action == machinistv1.MaintenanceDrain && r.Status.Phase == machinistv1.MaintenanceReady
}

// check runs after every step, and every call within one.
func (w *world) check() {
	pool := w.pool()
	if updating := pool.Status.Conditions.Get(mcfgv1.PoolUpdating); !pool.Spec.Paused {
		w.paused = 0
	} else if w.paused == 0 && updating != nil && string(updating.Status) == string(metav1.ConditionFalse) {
		w.paused = w.step
		w.seen[sawPause]++
	}
	holder := w.checkRequests()

	var taken []string
	for _, node := range stored[*corev1.Node](w.api) {
		h, r := w.hosts[node.Name], w.records[node.Name]
		ours := (node.Spec.Unschedulable && !r.foreignCordon) || h.stage != idle
		if ours && !r.taken {
			taken = append(taken, node.Name)
		}
		r.taken = ours
		lost := r.foreignCordon || h.cutOff
		if lost {
			r.lastLost = w.step
		}
		if !ours && !lost {
			r.outSince = 0
		} else if r.outSince == 0 {
			r.outSince = w.step
		}
		if r.admitted > 0 && r.lastAsked >= r.admitted {
			r.lastAsked = w.step
		}
	}
	for _, name := range taken {
		w.checkTaking(name, holder)
	}
}

// checkTaking judges the moment at which Machinist takes a node out of service.
func (w *world) checkTaking(name, holder string) {
	w.seen[sawTaken]++
	r := w.records[name]
	switch {
	case r.admitted == 0:
		w.fail("promise 2: %s is taken with no slot", name)
	case w.paused > 0 && r.lastAsked < w.paused:
		w.fail("promise 3: %s is taken under a pause, and nobody has asked for it", name)
	case holder != "" && holder != name:
		w.fail("%s is taken while a request for %s holds the pool", name, holder)
	}
	if r.gratis = r.lastLost >= r.admitted; r.gratis {
		return
	}
	// No leader can reckon with a node that is lost after it has looked.
	var out []string
	for _, node := range stored[*corev1.Node](w.api) {
		if o := w.records[node.Name]; (o.taken && !o.gratis) || (o.outSince > 0 && o.outSince < r.admitted) {
			out = append(out, node.Name)
		}
	}
	if len(out) > w.limit {
		w.fail("promise 2: taking %s has %v out, and maxUnavailable is %d", name, out, w.limit)
	}
}

// applies judges the moment at which a host begins to change.
func (w *world) applies(name string) {
	w.seen[sawApply]++
	if w.paused > 0 {
		w.fail("promise 3: %s applies a config under a pause", name)
	}
}

// checkRequests returns the node whose request holds the pool, if any.
func (w *world) checkRequests() (holder string) {
	lent := map[string]string{}
	for _, request := range w.requests() {
		name := request.Spec.NodeName
		h, r := w.hosts[name], w.records[name]
		if h == nil {
			continue
		}
		a := w.asked[string(request.UID)]
		if a == nil {
			a = &asking{at: w.step, boots: h.boots}
			w.asked[string(request.UID)] = a
		}
		if request.Spec.Requester == "" && request.Status.Phase != machinistv1.MaintenanceCompleted {
			r.lastAsked = w.step
		}
		switch {
		case a.at < r.joined: // Its status may speak of the last node of that name.
		case request.Status.Phase == machinistv1.MaintenanceCompleted && h.boots == a.boots:
			w.fail("%s is Completed, and %s has not rebooted since it was made", request.Name, name)
		case !lends(request):
		case lent[name] != "":
			w.fail("%s and %s are both Ready on %s", lent[name], request.Name, name)
		case h.stage != idle && h.stage != confirming:
			w.fail("%s is changed or rebooted while %s is Ready", name, request.Name)
		case !w.api.now(nodeKind)[name].(*corev1.Node).Spec.Unschedulable && r.uncordoned < r.admitted:
			w.fail("%s is schedulable while %s is Ready", name, request.Name)
		case r.admitted == 0:
			w.fail("promise 2: %s is Ready, and %s has no slot", request.Name, name)
		default:
			if lent[name] = request.Name; request.Spec.HoldPool {
				holder = name
			}
		}
	}
	return holder
}

// managerWrote judges a write. Before or after is nil if the object was created or deleted.
func (w *world) managerWrote(p *pass, before, after client.Object) {
	by := fmt.Sprintf("%s, begun at %d,", p.name, p.began)
	switch old := before.(type) {
	case *corev1.Node:
		node, r := after.(*corev1.Node), w.records[old.Name]
		w.logf("%s writes to %s%s, unschedulable=%t", by, old.Name, changed(old.Annotations, node.Annotations), node.Spec.Unschedulable)
		if r.foreignCordon && !node.Spec.Unschedulable {
			w.fail("promise 7: someone else's cordon of %s is lifted", old.Name)
		}
		if r.marked && (node.Annotations[noScaleDown] != "true" || !slices.Contains(node.Spec.Taints, foreignTaint)) {
			w.fail("promise 7: someone else's taint or annotation is taken off %s", old.Name)
		}
	case *mcfgv1.MachineConfigPool:
		pool := after.(*mcfgv1.MachineConfigPool)
		if !equality.Semantic.DeepEqual(old.Status.Slots, pool.Status.Slots) {
			w.logf("%s stores the slots %s", by, text(pool.Status.Slots))
		}
		if !equality.Semantic.DeepEqual(old.Spec, pool.Spec) {
			w.fail("promise 7: the pool's spec is changed")
		}
		for _, node := range stored[*corev1.Node](w.api) {
			if r := w.records[node.Name]; !slices.ContainsFunc(pool.Status.Slots, func(s mcfgv1.Slot) bool { return s.NodeUID == node.UID }) {
				r.admitted = 0
			} else if r.admitted == 0 {
				r.admitted = p.began
			}
		}
	case *machinistv1.NodeMaintenance:
		switch request, _ := after.(*machinistv1.NodeMaintenance); {
		case request == nil:
			w.logf("%s deletes %s", by, old.Name)
			if old.Spec.Requester == "" {
				w.fail("promise 7: someone else's request is deleted")
			}
		case request.Status.Phase != old.Status.Phase:
			w.logf("%s says %s", by, request.Status.Phase)
			if lends(request) {
				w.seen[sawLent]++
			} else if request.Status.Phase == machinistv1.MaintenanceCompleted {
				w.seen[sawRebooted]++
			}
		}
	default:
		w.logf("%s creates %s (%s)", by, after.GetName(), after.GetUID())
	}
}

// unfinished says what is still to be done, if anything.
func (w *world) unfinished() string {
	pool := w.pool()
	for _, request := range w.requests() {
		return fmt.Sprintf("request %s is left: %s", request.Name, text(request.Status))
	}
	for _, node := range stored[*corev1.Node](w.api) {
		h, r := w.hosts[node.Name], w.records[node.Name]
		marked := node.Annotations[noScaleDown] != "" || len(node.Spec.Taints) > 0
		if *h != (host{config: pool.Spec.Configuration.Name, boots: h.boots}) || node.Spec.Unschedulable ||
			node.Annotations[machinistv1.HoldAnnotation] != "" || marked != r.marked {
			return fmt.Sprintf("%s is not back: %+v, %s, %v", node.Name, *h, text(node.Spec), node.Annotations)
		}
	}
	if len(pool.Status.Slots) > 0 || !pool.Status.Conditions.IsTrue(mcfgv1.PoolUpdated) {
		return "the pool is not Updated"
	}
	return ""
}

func text(value any) string { return string(get(json.Marshal(value))) }

// changed describes annotations that differ, for the trace.
func changed(before, after notes) (changes string) {
	all := maps.Clone(before)
	maps.Copy(all, after)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if before[key] != after[key] {
			changes += fmt.Sprintf(" %s=%s", path.Base(key), after[key])
		}
	}
	return changes
}
