package observer

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
)

// ForeignCordon is the annotation that comes and goes with an administrator's cordon.
const ForeignCordon = "test.machinist.dev/cordon"

// Verdict is what a history shows.
type Verdict struct {
	Violations []string
	// Rollouts counts the targets that a whole pool reached, and Updates those that a node did.
	Rollouts, Updates, Reboots int
}

// judge is the cluster at one revision.
type judge struct {
	Verdict
	renders
	revision int64
	hosts    map[types.UID]Host
	nodes    map[string]*node
	pools    map[string]*pool
	grants   map[types.UID][]grant
	configs  map[string]Files
	// workloads are what has to leave a node before its host is touched.
	workloads workloads
	// requests has the Reboot requests, and whether each has had its reboot.
	requests map[types.UID]bool
	// booted has the files that cost a reboot, as each host had them at its last.
	booted map[types.UID]Files
	// disturbed has the hosts on which those have differed since. Putting them back
	// does not take back what a program may have read.
	disturbed map[types.UID]bool
}

// Judge replays a history beside the hosts' records.
func Judge(changes []Change, hosts []Host) Verdict {
	j := &judge{
		hosts: map[types.UID]Host{}, nodes: map[string]*node{}, pools: map[string]*pool{}, grants: map[types.UID][]grant{},
		renders: renders{latest: map[string]*mcfgv1.MachineConfig{}, replacedAt: map[string]int64{}},
		configs: map[string]Files{"": {}}, workloads: newWorkloads(),
		requests: map[types.UID]bool{}, booted: map[types.UID]Files{}, disturbed: map[types.UID]bool{},
	}
	type hostAct struct {
		Act
		node types.UID
	}
	var acts []hostAct
	for _, h := range hosts {
		j.hosts[h.Node] = h
		for _, act := range h.Acts {
			acts = append(acts, hostAct{act, h.Node})
		}
	}
	slices.SortStableFunc(acts, func(a, b hostAct) int { return int(a.Revision - b.Revision) })
	for _, change := range changes {
		for ; len(acts) > 0 && acts[0].Revision < change.Revision; acts = acts[1:] {
			j.act(acts[0].node, acts[0].Act)
		}
		j.revision = change.Revision
		j.apply(change)
	}
	for _, act := range acts {
		j.act(act.node, act.Act)
	}
	return j.Verdict
}

func (j *judge) violatef(format string, args ...any) {
	j.Violations = append(j.Violations, fmt.Sprintf("revision %d: ", j.revision)+fmt.Sprintf(format, args...))
}

func (j *judge) apply(c Change) {
	switch object := c.Object.(type) {
	case *corev1.Node:
		j.nodeChanged(object, c.Deleted)
	case *mcfgv1.MachineConfigPool:
		j.poolChanged(object, c.Deleted)
	case *mcfgv1.MachineConfig:
		j.configChanged(object, c.Deleted)
		files, err := FilesOf(object)
		if j.configs[object.Name] = files; err != nil {
			j.violatef("config %s cannot be read: %s", object.Name, err)
		}
	case *corev1.Pod:
		j.workloads.podChanged(object, c.Deleted, j.nodes[object.Spec.NodeName])
	case *machinistv1.NodeMaintenance:
		if _, known := j.requests[object.UID]; !known && object.Spec.Action == machinistv1.MaintenanceReboot {
			j.requests[object.UID] = false
		}
	}
}

func (j *judge) nodeChanged(object *corev1.Node, deleted bool) {
	n := j.nodes[object.Name]
	if deleted {
		delete(j.nodes, object.Name)
		return
	} else if n == nil {
		n = &node{Node: object}
		j.nodes[object.Name] = n
	}
	before := *n
	n.Node = object
	j.place(n)
	j.workloads.nodeChanged(object)

	if object.Annotations[ForeignCordon] != "" && !object.Spec.Unschedulable {
		j.violatef("the administrator's cordon of %s was lifted", n.Name)
	}
	if n.done() && (!before.done() || before.current() != n.current()) {
		j.checkDone(n)
	}
	if before.current() != n.current() {
		j.Updates++
	}
	sent := n.sent() && (!before.sent() || before.desired() != n.desired()) && before.order() != n.order()
	if sent {
		j.checkPause(n)
		j.checkOrder(before, n)
	}
	// A new node that is given an empty config is not disturbed.
	adopted := n.current() == "" && len(j.configs[n.desired()]) == 0
	if !before.unavailable() && !n.ours && ((sent && !adopted) || n.ownCordon()) {
		j.checkBudget(n)
	}
}

func (j *judge) checkDone(n *node) {
	if has, wants := j.hosts[n.UID].filesAt(j.revision), j.configs[n.current()]; !maps.Equal(has, wants) {
		j.violatef("%s says Done at %s, which has %s, and its host has %s", n.Name, n.current(), wants, has)
	} else if !maps.Equal(j.booted[n.UID], wants.dear()) {
		j.violatef("%s says Done at %s, and has not been rebooted into it", n.Name, n.current())
	}
}

func (j *judge) act(uid types.UID, act Act) {
	var n *node
	for _, candidate := range j.nodes {
		if candidate.UID == uid {
			n = candidate
		}
	}
	if n == nil || strings.HasPrefix(act.Path, Cheap) {
		return
	}
	if !maps.Equal(act.Files.dear(), j.booted[n.UID]) {
		j.disturbed[n.UID] = true
	}
	what := "had " + act.Path + " written"
	if act.Path == "" {
		what = "was rebooted"
		j.checkReboot(n, act)
	}
	if !n.Spec.Unschedulable || j.workloads.remainOn(n.Name) {
		j.violatef("%s %s without a drain", n.Name, what)
	}
}

func (j *judge) checkReboot(n *node, act Act) {
	j.Reboots++
	needed := j.disturbed[n.UID]
	for request, served := range j.requests {
		if !served && strings.Contains(n.private(machinistv1.ReportAnnotation).RebootStarted.Request, string(request)) {
			needed, j.requests[request] = true, true
		}
	}
	if !needed {
		j.violatef("%s was rebooted with no change or request that needs it", n.Name)
	}
	j.booted[n.UID], j.disturbed[n.UID] = act.Files.dear(), false
}
