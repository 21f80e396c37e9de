package schedule_test

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/internal/rollout/schedule"
)

// trait is a way in which a node differs from one that is ready and done at "a".
type trait func(*schedule.Node)

func node(name string, traits ...trait) schedule.Node {
	n := schedule.Node{Node: protocol.Node{Name: name}}
	n.State, n.Current, n.Desired = mcfgv1.NodeDone, "a", "a"
	for _, apply := range traits {
		apply(&n)
	}
	return n
}

func cordoned(n *schedule.Node)  { n.Cordoned = true }
func notReady(n *schedule.Node)  { n.BadCondition = "Ready=False" }
func failed(n *schedule.Node)    { n.State = mcfgv1.NodeDegraded }
func unadopted(n *schedule.Node) { n.Current, n.Desired = "", "" }
func moved(n *schedule.Node)     { n.Membership = schedule.Moved }
func sent(n *schedule.Node)      { n.Desired, n.Sequence = "b", 1 }
func finished(n *schedule.Node)  { sent(n); n.Current = "b" }
func asking(n *schedule.Node)    { n.State, n.Drain = mcfgv1.NodeWorking, "drain-a" }
func partial(n *schedule.Node)   { n.Incomplete = true }
func draining(n *schedule.Node) {
	sent(n)
	n.State, n.Drain, n.Cordoned, n.OwnCordon = mcfgv1.NodeWorking, "drain-b", true, true
}

// pool heads for "b", one node at a time and with no canary.
func pool(nodes ...schedule.Node) schedule.Pool {
	return schedule.Pool{Target: "b", LastCompleted: "a", Limit: 1, Nodes: nodes}
}

// held is such a pool whose first node holds slot number 1.
func held(nodes ...schedule.Node) schedule.Pool {
	p := pool(nodes...)
	p.Slots = []mcfgv1.Slot{{Node: "x", Purpose: mcfgv1.SlotUpdate, Sequence: 1}}
	return p
}

func with(p schedule.Pool, edits ...func(*schedule.Pool)) schedule.Pool {
	for _, edit := range edits {
		edit(&p)
	}
	return p
}

func paused(p *schedule.Pool)      { p.Paused = true }
func emptyTarget(p *schedule.Pool) { p.TargetEmpty = true }
func newTarget(p *schedule.Pool)   { p.Target = "c" }
func reverted(p *schedule.Pool)    { p.Target = "a" }
func roomForTwo(p *schedule.Pool)  { p.Limit = 2 }

func summary(d schedule.Decision) (holders, orders string) {
	for _, slot := range d.Slots {
		holders += slot.Node
	}
	for _, o := range d.Orders {
		if o.Withdraw {
			o.Config = "withdrawn"
		}
		if o.Incomplete {
			o.Config += "-partial"
		}
		if o.Retry != "" {
			o.Config += "(" + o.Retry + ")"
		}
		orders += fmt.Sprintf("%s%d>%s ", o.Node, o.Sequence, o.Config)
	}
	return holders, strings.TrimSpace(orders)
}

var _ = DescribeTable("Decide", func(p schedule.Pool, holders, orders string) {
	gotHolders, gotOrders := summary(schedule.Decide(p, metav1.Time{}))
	Expect(gotHolders).To(Equal(holders), "slot holders")
	Expect(gotOrders).To(Equal(orders), "orders")
},
	Entry("starts up to the limit", with(pool(node("x"), node("y"), node("z")), roomForTwo), "xy", "x1>b y1>b"),
	Entry("starts nothing under a pause", with(pool(node("x")), paused), "", ""),
	Entry("starts nothing without a target", with(pool(node("x")), func(p *schedule.Pool) { p.Target = "" }), "", ""),
	Entry("counts a cordoned node", pool(node("x", cordoned), node("y")), "", ""),
	Entry("counts a node once", with(held(node("x", draining, notReady), node("y")), roomForTwo), "xy", "y1>b"),
	Entry("starts no cordoned node", with(pool(node("x", cordoned)), roomForTwo), "", ""),
	Entry("neither starts nor counts a node with no daemon",
		pool(node("x", unadopted, func(n *schedule.Node) { n.State = "" }), node("y")), "y", "y1>b"),
	Entry("starts a failed node first", pool(node("x"), node("y", failed)), "y", "y1>b"),

	Entry("adopts into an empty target outside the budget",
		with(pool(node("x", unadopted), node("y", unadopted, cordoned), node("z")), emptyTarget), "xy", "x1>b y1>b"),
	Entry("adopts into any other within it", pool(node("x", unadopted), node("y", unadopted)), "x", "x1>b"),

	Entry("frees a slot and fills it in one step", held(node("x", finished), node("y")), "y", "y1>b"),
	Entry("frees the slot of a node that someone else has cordoned", held(node("x", finished, cordoned)), "", ""),
	Entry("frees the slot of a node that has drifted since", held(node("x", finished, failed, func(n *schedule.Node) { n.Drift = "Report" })), "", ""),
	Entry("frees the slot of a deleted node", held(node("y")), "y", "y1>b"),
	Entry("frees the slot of a node that was replaced", held(node("x", func(n *schedule.Node) { n.UID = "new" })), "x", "x1>b"),
	Entry("frees the slot of an excluded node", held(node("x", draining, moved, func(n *schedule.Node) { n.Excluded = true })), "", ""),
	Entry("keeps the slot of a node that is not back", held(node("x", finished, notReady), node("y")), "x", ""),
	Entry("keeps the slot of a node that has failed", held(node("x", sent, failed), node("y")), "x", ""),
	Entry("keeps the slot of a node that has changed pools", with(held(node("x", draining, moved), node("y")), newTarget), "x", ""),

	Entry("delivers an unused slot", held(node("x"), node("y")), "x", "x1>b"),
	Entry("withdraws an unused slot under a pause", with(held(node("x")), paused), "x", "x1>withdrawn"),
	Entry("withdraws an unused slot after a revert", with(held(node("x")), reverted), "x", "x1>withdrawn"),
	Entry("withdraws an unused slot that no longer fits", held(node("x"), node("y", notReady)), "x", "x1>withdrawn"),
	Entry("withdraws the unused slot of a node that someone has cordoned", held(node("x", cordoned)), "x", "x1>withdrawn"),
	Entry("frees a slot once it is withdrawn", with(held(node("x", func(n *schedule.Node) { n.Withdrawn = 1 })), paused), "", ""),

	Entry("lets a holder finish under a pause", with(held(node("x", draining)), paused), "x", ""),
	Entry("redirects a holder at a new target", with(held(node("x", draining)), newTarget), "x", "x2>c"),
	Entry("redirects a holder that is done but unwell", with(held(node("x", finished, notReady)), reverted), "x", "x2>a"),
	Entry("calls a holder back from an old target under a pause", with(held(node("x", draining)), newTarget, paused), "x", "x2>a"),
	Entry("calls a ready holder back if a new target would not fit", with(held(node("x", sent), node("y", notReady)), newTarget), "x", "x2>a"),

	Entry("sends the target again to a node that has only a part of it", pool(node("x", finished, partial)), "x", "x2>b"),
	Entry("keeps that node's slot until it has all of it", held(node("x", finished, partial), node("y")), "x", ""),
	Entry("tells such a node to stay as it is if there is no room", with(held(node("x", sent, partial), node("y", notReady)), reverted), "x", "x2>a-partial"),
	Entry("later sends it the rest", with(pool(node("x", partial, func(n *schedule.Node) { n.AcceptsIncomplete = true })), reverted), "x", "x1>a"),

	Entry("gives a slot to a node found at work, before any other", pool(node("x"), node("y", draining)), "y", "y2>b"),
	Entry("lets only as many of those go on as fit", pool(node("x", sent), node("y", sent)), "xy", "x2>b"),
	Entry("lets none of those go on under a pause", with(pool(node("x", sent)), paused), "x", ""),
	Entry("lets no more go on because someone has cordoned them", pool(node("x", sent, cordoned), node("y", sent, cordoned)), "xy", ""),
	Entry("lets only as many go on as fit of those that ask for a drain where they stand",
		with(pool(node("x", asking), node("y", asking)), reverted), "xy", "x1>a"),
)

var _ = It("takes back the permission to drain while another node's failure leaves no room", func() {
	x := node("x", sent)
	p := held(x, node("y"))
	Expect(schedule.MayDrain(schedule.Decide(p, metav1.Time{}).Slots, x.Node)).To(BeTrue())

	p.Nodes[1] = node("y", notReady)
	p.Slots = schedule.Decide(p, metav1.Time{}).Slots
	Expect(schedule.MayDrain(p.Slots, x.Node)).To(BeFalse())
	Expect(schedule.Decide(p, metav1.Time{})).To(Equal(schedule.Decision{State: p.State}))

	p.Nodes[1] = node("y")
	Expect(schedule.Decide(p, metav1.Time{}).Orders).To(Equal([]schedule.Order{{Node: "x", Sequence: 2, Revision: protocol.Revision{Config: "b"}}}))
})

var _ = It("starts zone by zone, oldest first, and the manager's node last", func() {
	in := func(zone string, age time.Duration) trait {
		return func(n *schedule.Node) { n.Zone, n.Created = zone, time.Unix(0, 0).Add(-age) }
	}
	p := pool(node("m", in("east", 9)), node("n", in("", 9)), node("o", in("west", 9)), node("p", in("east", 1)), node("q", in("east", 2)))
	p.Limit, p.ManagerNode = 5, "m"
	holders, _ := summary(schedule.Decide(p, metav1.Time{}))
	Expect(holders).To(Equal("qponm"))
})

var _ = It("writes on the Node whether it is to stay with a part of its config", func() {
	node := &corev1.Node{}
	for _, incomplete := range []bool{true, false} {
		schedule.Order{Sequence: 1, Revision: protocol.Revision{Config: "a", Incomplete: incomplete}}.Apply(node)
		Expect(protocol.OrderOf(node)).To(Equal(protocol.Order{Desired: "a", Sequence: 1, AcceptsIncomplete: incomplete}))
	}
})

var _ = It("bounds the status", func() {
	p := schedule.Pool{Target: "b", Limit: 2 * schedule.MaxSlots}
	for i := range p.Limit {
		p.Nodes = append(p.Nodes, node(fmt.Sprint(i)))
	}
	Expect(schedule.Decide(p, metav1.Time{}).Slots).To(HaveLen(schedule.MaxSlots))
})
