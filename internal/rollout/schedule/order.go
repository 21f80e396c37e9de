package schedule

import (
	"encoding/json"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// Order is a write to a Node. It must carry the resourceVersion of the Node that was read.
type Order struct {
	Node      string
	Admission int64
	// Config becomes the node's desiredConfig, unless Withdraw is set.
	Config string
	// Retry is the ID of the node's rollback of Config, if it is to try again.
	Retry string
	// Withdraw gives the daemon no new order. It spends the number, if there is
	// one, so that nobody can use it later.
	Withdraw bool
	// Adoption says that the order disturbs nothing, so autoscalers need not be held off.
	Adoption bool

	// Stay and Defer, where present, replace what the node has.
	Stay  *Stay
	Defer *protocol.Deferral
	// Untaint lets pods onto a node that has registered as unconfigured.
	Untaint bool
	// Join is the pool to record as the node's.
	Join string
}

// Stay is what a Node carries for NodeMaintenances. The zero value is none of it.
type Stay struct {
	Maintenance, Hold, Reboot string
}

func stayOf(n protocol.Node) Stay {
	return Stay{Maintenance: n.Maintenance, Hold: n.Hold, Reboot: n.Reboot}
}

// Apply makes the order's changes to a Node.
func (o Order) Apply(node *corev1.Node) {
	set := func(key, value string) { metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, value) }
	keep := func(key, value string) {
		if set(key, value); value == "" {
			delete(node.Annotations, key)
		}
	}
	number := strconv.FormatInt(o.Admission, 10)
	if !o.Withdraw {
		set(machinistv1.AdmissionAnnotation, number)
		set(mcfgv1.DesiredConfigAnnotation, o.Config)
	} else if o.Admission > protocol.Of(node).LastSlot() {
		set(machinistv1.WithdrawnAnnotation, number)
	}
	if o.Join != "" {
		set(machinistv1.PoolAnnotation, o.Join)
	} else if !o.Withdraw && o.Config != node.Annotations[mcfgv1.CurrentConfigAnnotation] {
		delete(node.Annotations, machinistv1.PoolAnnotation)
	}
	if o.Retry != "" {
		set(machinistv1.RetryAnnotation, o.Retry)
	}
	if o.Stay != nil {
		keep(machinistv1.MaintenanceAnnotation, o.Stay.Maintenance)
		keep(machinistv1.HoldAnnotation, o.Stay.Hold)
		keep(machinistv1.RebootAnnotation, o.Stay.Reboot)
	}
	if o.Defer != nil {
		keep(machinistv1.DeferredAnnotation, encode(*o.Defer))
	}
	if o.Untaint {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, protocol.IsUnconfiguredTaint)
	}
	if (!o.Withdraw && !o.Adoption) || (o.Stay != nil && o.Stay.Maintenance != "") {
		protocol.Protect(node)
	}
}

func encode(d protocol.Deferral) string {
	if d == (protocol.Deferral{}) {
		return ""
	}
	// Two strings and a time always have a JSON form.
	text, _ := json.Marshal(machinistv1.Deferral{Config: d.Config, Until: metav1.NewTime(d.Until), Cause: d.Cause})
	return string(text)
}

// orderFor returns a node's order, to be added to at once. A new one changes nothing.
func (l *ledger) orderFor(node string) *Order {
	i := slices.IndexFunc(l.Orders, func(o Order) bool { return o.Node == node })
	if i < 0 {
		i, l.Orders = len(l.Orders), append(l.Orders, Order{Node: node, Withdraw: true})
	}
	return &l.Orders[i]
}
