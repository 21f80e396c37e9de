package protocol

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
)

// Request is a value of the annotations desiredDrain and lastAppliedDrain.
type Request string

// Drain asks for a drain on the way to a config.
func Drain(config string) Request { return Request("drain-" + config) }

// Uncordon gives a node back at a config.
func Uncordon(config string) Request { return Request("uncordon-" + config) }

// IsDrain reports whether r asks for a drain.
func (r Request) IsDrain() bool { return strings.HasPrefix(string(r), "drain-") }

// DrainStatus is what the drain controller says of a node.
type DrainStatus struct {
	// LastDrain is the daemon's last request that was carried out. It has OpenShift's annotation.
	LastDrain Request `json:"-"`
	// DrainedFor is the last Order.Sequence under which the node was drained for its daemon.
	DrainedFor int64 `json:"drainedFor,omitempty"`
	// MaintenanceDrained is the Order.Maintenance for which the node has been drained.
	MaintenanceDrained string `json:"maintenanceDrained,omitempty"`
	// OwnCordon marks the cordon as Machinist's. No other is ever lifted.
	OwnCordon bool `json:"cordoned,omitempty"`

	DrainProgress
}

// DrainProgress is zero unless a drain is going on.
type DrainProgress struct {
	DrainStarted time.Time `json:"started,omitzero"`
	// DrainResumed is when the node was cordoned again, if someone uncordoned it meanwhile.
	DrainResumed time.Time `json:"resumed,omitzero"`
	// DrainDetaching is since when a slow drain has waited only for volumes.
	DrainDetaching time.Time `json:"detaching,omitzero"`
	// DrainBlocked names the pods that cannot be evicted, and why.
	DrainBlocked string `json:"blocked,omitempty"`
	// DrainWaiting names what a slow drain waits for, and should end by itself.
	DrainWaiting string `json:"waiting,omitempty"`
}

// Draining reports whether a drain has started, and is not over.
func (p DrainProgress) Draining() bool { return !p.DrainStarted.IsZero() }

// DrainStatusOf reads what a Node says of its drain.
func DrainStatusOf(node *corev1.Node) DrainStatus {
	a := annotations(node.Annotations)
	d := decode[DrainStatus](a[machinistv1.DrainAnnotation])
	a.readOld(d.oldKeys())
	d.LastDrain = Request(a[mcfgv1.LastAppliedDrainAnnotation])
	return d
}

// EditDrainStatus changes that. The patch must carry the Node's resourceVersion.
func EditDrainStatus(node *corev1.Node, edit func(*DrainStatus)) {
	d := DrainStatusOf(node)
	edit(&d)
	a := annotationsOf(node)
	a.set(mcfgv1.LastAppliedDrainAnnotation, string(d.LastDrain))
	a.deleteOld(d.oldKeys())
	a.set(machinistv1.DrainAnnotation, encode(d))
}

// CordonNode keeps new pods off a node. A cordon that is there already stays its owner's.
func CordonNode(node *corev1.Node) {
	if node.Spec.Unschedulable {
		return
	}
	node.Spec.Unschedulable = true
	EditDrainStatus(node, func(d *DrainStatus) {
		d.OwnCordon = true
		// Someone may have uncordoned a drained node, and pods may have come.
		d.clearDrained()
	})
}

// UncordonNode undoes CordonNode, and removes all that is left of a drain.
func UncordonNode(node *corev1.Node) {
	RejoinLoadBalancers(node)
	EditDrainStatus(node, func(d *DrainStatus) {
		if d.OwnCordon {
			node.Spec.Unschedulable = false
		}
		d.OwnCordon, d.DrainProgress = false, DrainProgress{}
		d.clearDrained()
	})
}

// clearDrained takes back every claim that the node is empty.
func (d *DrainStatus) clearDrained() {
	if d.LastDrain.IsDrain() {
		d.LastDrain = ""
	}
	d.MaintenanceDrained = ""
}
