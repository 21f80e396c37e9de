package schedule

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// Request is all that a decision needs to know of a NodeMaintenance.
type Request struct {
	mcfgv1.RequestReference
	Node string
	// Reboot is false for a Drain.
	Reboot, HoldPool bool
	Created          time.Time
	Ticket           int64
	// Over says that the request is Completed, or is being deleted.
	Finished bool
}

// RequestOf reads a NodeMaintenance.
func RequestOf(m *machinistv1.NodeMaintenance) Request {
	// Creation times have whole seconds. Until status records it as the ticket, the
	// resourceVersion is still the one of the creation.
	revision, _ := strconv.ParseInt(m.ResourceVersion, 10, 64)
	return Request{
		RequestReference: mcfgv1.RequestReference{Name: m.Name, UID: m.UID, Requester: m.Spec.Requester},
		Node:             m.Spec.NodeName,
		Reboot:           m.Spec.Action == machinistv1.MaintenanceReboot,
		HoldPool:         m.Spec.HoldPool,
		Created:          m.CreationTimestamp.UTC(),
		Ticket:           cmp.Or(m.Status.Ticket, revision),
		Finished:         m.Status.Phase == machinistv1.MaintenanceCompleted || m.DeletionTimestamp != nil,
	}
}

// Compare puts requests in their order of service.
func (r Request) Compare(other Request) int {
	return cmp.Or(r.Created.Compare(other.Created), cmp.Compare(r.Ticket, other.Ticket), cmp.Compare(r.Name, other.Name))
}

// Own reports whether Machinist has made the request on its own account.
func (r Request) Automatic() bool {
	return r.Reboot && r.Requester == machinistv1.RebootRequiredRequester
}

// holdMark has the UID, so that a new request of the same name inherits nothing.
func (r Request) holdMark() string { return r.Name + "/" + string(r.UID) }

// Lent reports whether the node is held for the request.
func (r Request) Holds(n protocol.Node) bool { return !r.Reboot && n.HeldBy == r.holdMark() }

// due reports whether the node has been told to reboot for the request.
func (r Request) RebootOrdered(n protocol.Node) bool { return n.RebootDue() && r.among(n.Reboot) }

// served reports whether the node has rebooted for the request.
func (r Request) Rebooted(n protocol.Node) bool { return r.among(n.Rebooted) }

func (r Request) InProgress(n protocol.Node) bool { return r.Holds(n) || r.RebootOrdered(n) }

func (r Request) among(reboot string) bool {
	return r.Reboot && reboot != "" && slices.Contains(strings.Split(reboot, ","), string(r.UID))
}

// maxSharers bounds the annotation that lists the requests of one reboot.
const maxSharers = 100

func rebootMark(sharers []Request) string {
	uids := make([]string, len(sharers))
	for i, r := range sharers {
		uids[i] = string(r.UID)
	}
	return strings.Join(uids, ",")
}

// enqueue sorts out the requests that the pool's nodes have yet to serve.
func (l *scheduler) enqueue() {
	for _, r := range l.pool.Requests {
		if n, known := l.find(r.Node); known && !r.Finished && !r.Rebooted(n.Node) {
			l.queue = append(l.queue, r)
		}
	}
	slices.SortFunc(l.queue, Request.Compare)
	l.requests = map[string][]Request{}
	for _, r := range l.queue {
		l.requests[r.Node] = append(l.requests[r.Node], r)
	}
}

// mayBegin reports whether anything but its turn keeps a request from starting.
func (l *scheduler) mayBegin(r Request, n Node) bool {
	switch {
	case n.Membership != Member, r.Reboot && !n.Announced():
		return false
	case r.Automatic():
		// Like an update, it keeps off a node that is unwell or that someone else works on.
		return !l.pool.Paused && !l.pool.OutsideWindow && !l.now.Time.Before(n.Deferred.Until) && n.Healthy() && (!n.Cordoned || n.OwnCordon) && !n.Removing
	default:
		return true
	}
}
