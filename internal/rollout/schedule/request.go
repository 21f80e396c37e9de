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
	// Finished says that the request is Completed, or is being deleted.
	Finished bool
}

// RequestOf reads a NodeMaintenance.
func RequestOf(m *machinistv1.NodeMaintenance) Request {
	// Creation times have only whole seconds, so the ticket breaks ties. Until the status
	// records a ticket, the resourceVersion is still that of the creation.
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

// Compare puts requests in the order in which they are served.
func (r Request) Compare(other Request) int {
	return cmp.Or(r.Created.Compare(other.Created), cmp.Compare(r.Ticket, other.Ticket), cmp.Compare(r.Name, other.Name))
}

// Automatic reports whether Machinist made the request itself, because the host needs a reboot.
func (r Request) Automatic() bool {
	return r.Reboot && r.Requester == machinistv1.RebootRequiredRequester
}

// heldBy includes the UID, so that a new request with the same name inherits nothing.
func (r Request) heldBy() string { return r.Name + "/" + string(r.UID) }

// Holds reports whether the node is held for the request.
func (r Request) Holds(n protocol.Node) bool { return !r.Reboot && n.HeldBy == r.heldBy() }

// RebootOrdered reports whether the node has been told to reboot for the request, and has yet to finish.
func (r Request) RebootOrdered(n protocol.Node) bool { return n.RebootDue() && r.listedIn(n.Reboot) }

// Rebooted reports whether the node has rebooted for the request.
func (r Request) Rebooted(n protocol.Node) bool { return r.listedIn(n.Rebooted) }

// InProgress reports whether the node is serving the request.
func (r Request) InProgress(n protocol.Node) bool { return r.Holds(n) || r.RebootOrdered(n) }

func (r Request) listedIn(uids string) bool {
	return r.Reboot && uids != "" && slices.Contains(strings.Split(uids, ","), string(r.UID))
}

// queueRequests sorts the requests that the pool's nodes have yet to serve.
func (s *scheduler) queueRequests() {
	s.requests = map[string][]Request{}
	for _, r := range slices.SortedFunc(slices.Values(s.Requests), Request.Compare) {
		if n := s.byName[r.Node]; n != nil && !r.Finished && !r.Rebooted(n.Node) {
			s.requests[r.Node] = append(s.requests[r.Node], r)
			if s.mayBegin(r, *n) {
				s.queue = append(s.queue, r)
			}
		}
	}
}

// mayBegin reports whether a request needs only a slot to start.
func (s *scheduler) mayBegin(r Request, n Node) bool {
	if n.Membership != Member || (r.Reboot && !n.Announced()) {
		return false
	}
	// Like an update, an automatic reboot leaves a node alone that is unhealthy or that someone else works on.
	available := n.Healthy() && (!n.Cordoned || n.OwnCordon) && !n.Removing && !s.now.Time.Before(n.Deferred.Until)
	return !r.Automatic() || (available && !s.Paused && !s.OutsideWindow)
}

// requested reports whether a request will bring the node's update along, with one drain for both.
func (s *scheduler) requested(n Node) bool {
	return slices.ContainsFunc(s.requests[n.Name], func(r Request) bool { return s.mayBegin(r, n) })
}
