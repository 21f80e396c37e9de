package schedule

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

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
	return Stay{Maintenance: n.Maintenance, Hold: n.HeldBy, Reboot: n.Reboot}
}

// Apply makes the order's changes to a Node.
func (o Order) Apply(node *corev1.Node) {
	protocol.EditOrder(node, func(stored *protocol.Order) {
		if !o.Withdraw {
			stored.Sequence, stored.Desired = o.Admission, o.Config
		} else if o.Admission > stored.LastSlot() {
			stored.Withdrawn = o.Admission
		}
		if o.Join != "" || (!o.Withdraw && o.Config != protocol.ReportOf(node).Current) {
			stored.Joined = o.Join
		}
		stored.Retry = cmp.Or(o.Retry, stored.Retry)
		if o.Stay != nil {
			stored.Maintenance, stored.HeldBy, stored.Reboot = o.Stay.Maintenance, o.Stay.Hold, o.Stay.Reboot
		}
		if o.Defer != nil {
			stored.Deferred = *o.Defer
		}
	})
	if o.Untaint {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, protocol.IsUnconfiguredTaint)
	}
	if (!o.Withdraw && !o.Adoption) || (o.Stay != nil && o.Stay.Maintenance != "") {
		protocol.Protect(node)
	}
}

// orderFor returns a node's order, to be added to at once. A new one changes nothing.
func (l *scheduler) orderFor(node string) *Order {
	i := slices.IndexFunc(l.Orders, func(o Order) bool { return o.Node == node })
	if i < 0 {
		i, l.Orders = len(l.Orders), append(l.Orders, Order{Node: node, Withdraw: true})
	}
	return &l.Orders[i]
}
