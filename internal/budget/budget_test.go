package budget_test

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/budget"
	"github.com/machinist-dev/machinist/internal/nodestate"
)

// trait is a way in which a node differs from one that is ready and done at "a".
type trait func(*budget.Node)

func node(name string, traits ...trait) budget.Node {
	n := budget.Node{Node: nodestate.Node{Name: name, State: mcfgv1.NodeDone, Current: "a", Desired: "a"}}
	for _, apply := range traits {
		apply(&n)
	}
	return n
}

func cordoned(n *budget.Node)  { n.Cordoned = true }
func notReady(n *budget.Node)  { n.Trouble = "Ready=False" }
func failed(n *budget.Node)    { n.State = mcfgv1.NodeDegraded }
func unadopted(n *budget.Node) { n.Current, n.Desired = "", "" }
func moved(n *budget.Node)     { n.Standing = budget.Moved }
func sent(n *budget.Node)      { n.Desired, n.Admission = "b", 1 }
func finished(n *budget.Node)  { sent(n); n.Current = "b" }
func asking(n *budget.Node)    { n.State, n.Drain = mcfgv1.NodeWorking, "drain-a" }
func draining(n *budget.Node) {
	sent(n)
	n.State, n.Drain, n.Cordoned, n.OwnCordon = mcfgv1.NodeWorking, "drain-b", true, true
}

// pool heads for "b", one node at a time and with no canary.
func pool(nodes ...budget.Node) budget.Pool {
	return budget.Pool{Target: "b", Settled: "a", Limit: 1, Nodes: nodes}
}

// held is such a pool whose first node holds slot number 1.
func held(nodes ...budget.Node) budget.Pool {
	p := pool(nodes...)
	p.Slots = []mcfgv1.Slot{{Node: "x", Purpose: mcfgv1.SlotUpdate, Admission: 1}}
	return p
}

func with(p budget.Pool, edits ...func(*budget.Pool)) budget.Pool {
	for _, edit := range edits {
		edit(&p)
	}
	return p
}

func paused(p *budget.Pool)      { p.Paused = true }
func emptyTarget(p *budget.Pool) { p.TargetEmpty = true }
func newTarget(p *budget.Pool)   { p.Target = "c" }
func reverted(p *budget.Pool)    { p.Target = "a" }
func roomForTwo(p *budget.Pool)  { p.Limit = 2 }

func summary(d budget.Decision) (holders, orders string) {
	for _, slot := range d.Slots {
		holders += slot.Node
	}
	for _, o := range d.Orders {
		if o.Withdraw {
			o.Config = "withdrawn"
		}
		if o.Retry != "" {
			o.Config += "(" + o.Retry + ")"
		}
		orders += fmt.Sprintf("%s%d>%s ", o.Node, o.Admission, o.Config)
	}
	return holders, strings.TrimSpace(orders)
}

var _ = DescribeTable("Decide", func(p budget.Pool, holders, orders string) {
	gotHolders, gotOrders := summary(budget.Decide(p, metav1.Time{}))
	Expect(gotHolders).To(Equal(holders), "slot holders")
	Expect(gotOrders).To(Equal(orders), "orders")
},
	Entry("admits up to the limit", with(pool(node("x"), node("y"), node("z")), roomForTwo), "xy", "x1>b y1>b"),
	Entry("admits nothing under a pause", with(pool(node("x")), paused), "", ""),
	Entry("admits nothing without a target", with(pool(node("x")), func(p *budget.Pool) { p.Target = "" }), "", ""),
	Entry("counts a cordoned node", pool(node("x", cordoned), node("y")), "", ""),
	Entry("counts a node once", with(held(node("x", draining, notReady), node("y")), roomForTwo), "xy", "y1>b"),
	Entry("admits no cordoned node", with(pool(node("x", cordoned)), roomForTwo), "", ""),
	Entry("neither admits nor counts a node with no daemon",
		pool(node("x", unadopted, func(n *budget.Node) { n.State = "" }), node("y")), "y", "y1>b"),
	Entry("admits a failed node first", pool(node("x"), node("y", failed)), "y", "y1>b"),

	Entry("adopts into an empty target outside the budget",
		with(pool(node("x", unadopted), node("y", unadopted, cordoned), node("z")), emptyTarget), "xy", "x1>b y1>b"),
	Entry("adopts into any other within it", pool(node("x", unadopted), node("y", unadopted)), "x", "x1>b"),

	Entry("frees a slot and fills it in one step", held(node("x", finished), node("y")), "y", "y1>b"),
	Entry("frees the slot of a node that someone else has cordoned", held(node("x", finished, cordoned)), "", ""),
	Entry("frees the slot of a node that has drifted since", held(node("x", finished, failed, func(n *budget.Node) { n.Drift = "Report" })), "", ""),
	Entry("frees the slot of a deleted node", held(node("y")), "y", "y1>b"),
	Entry("frees the slot of a node that was replaced", held(node("x", func(n *budget.Node) { n.UID = "new" })), "x", "x1>b"),
	Entry("frees the slot of an excluded node", held(node("x", draining, moved, func(n *budget.Node) { n.Excluded = true })), "", ""),
	Entry("keeps the slot of a node that is not back", held(node("x", finished, notReady), node("y")), "x", ""),
	Entry("keeps the slot of a node that has failed", held(node("x", sent, failed), node("y")), "x", ""),
	Entry("keeps the slot of a node that has changed pools", with(held(node("x", draining, moved), node("y")), newTarget), "x", ""),

	Entry("delivers an unused slot", held(node("x"), node("y")), "x", "x1>b"),
	Entry("withdraws an unused slot under a pause", with(held(node("x")), paused), "x", "x1>withdrawn"),
	Entry("withdraws an unused slot after a revert", with(held(node("x")), reverted), "x", "x1>withdrawn"),
	Entry("withdraws an unused slot that no longer fits", held(node("x"), node("y", notReady)), "x", "x1>withdrawn"),
	Entry("withdraws the unused slot of a node that someone has cordoned", held(node("x", cordoned)), "x", "x1>withdrawn"),
	Entry("frees a slot once it is withdrawn", with(held(node("x", func(n *budget.Node) { n.Withdrawn = 1 })), paused), "", ""),

	Entry("lets a holder finish under a pause", with(held(node("x", draining)), paused), "x", ""),
	Entry("re-aims a holder at a new target", with(held(node("x", draining)), newTarget), "x", "x2>c"),
	Entry("re-aims a holder that is done but unwell", with(held(node("x", finished, notReady)), reverted), "x", "x2>a"),
	Entry("calls a holder back from an old target under a pause", with(held(node("x", draining)), newTarget, paused), "x", "x2>a"),
	Entry("calls a ready holder back if a new target would not fit", with(held(node("x", sent), node("y", notReady)), newTarget), "x", "x2>a"),

	Entry("gives a slot to a node found at work, before any other", pool(node("x"), node("y", draining)), "y", "y2>b"),
	Entry("lets only as many of those go on as fit", pool(node("x", sent), node("y", sent)), "xy", "x2>b"),
	Entry("lets none of those go on under a pause", with(pool(node("x", sent)), paused), "x", ""),
	Entry("lets no more go on because someone has cordoned them", pool(node("x", sent, cordoned), node("y", sent, cordoned)), "xy", ""),
	Entry("lets only as many go on as fit of those that ask for a drain where they stand",
		with(pool(node("x", asking), node("y", asking)), reverted), "xy", "x1>a"),
)

var _ = It("takes back the leave to drain while another node's failure leaves no room", func() {
	x := node("x", sent)
	p := held(x, node("y"))
	Expect(budget.MayDrain(budget.Decide(p, metav1.Time{}).Slots, x.Node)).To(BeTrue())

	p.Nodes[1] = node("y", notReady)
	p.Slots = budget.Decide(p, metav1.Time{}).Slots
	Expect(budget.MayDrain(p.Slots, x.Node)).To(BeFalse())
	Expect(budget.Decide(p, metav1.Time{})).To(Equal(budget.Decision{Slots: p.Slots}))

	p.Nodes[1] = node("y")
	Expect(budget.Decide(p, metav1.Time{}).Orders).To(Equal([]budget.Order{{Node: "x", Admission: 2, Config: "b"}}))
})

var _ = It("admits zone by zone, oldest first, and the manager's node last", func() {
	in := func(zone string, age time.Duration) trait {
		return func(n *budget.Node) { n.Zone, n.Created = zone, time.Unix(0, 0).Add(-age) }
	}
	p := pool(node("m", in("east", 9)), node("n", in("", 9)), node("o", in("west", 9)), node("p", in("east", 1)), node("q", in("east", 2)))
	p.Limit, p.Last = 5, "m"
	holders, _ := summary(budget.Decide(p, metav1.Time{}))
	Expect(holders).To(Equal("qponm"))
})

var _ = It("bounds the ledger", func() {
	p := budget.Pool{Target: "b", Limit: 2 * budget.MaxSlots}
	for i := range p.Limit {
		p.Nodes = append(p.Nodes, node(fmt.Sprint(i)))
	}
	Expect(budget.Decide(p, metav1.Time{}).Slots).To(HaveLen(budget.MaxSlots))
})

var _ = Describe("The limit", func() {
	limitOf := func(name string, value *intstr.IntOrString, members int) (budget.Limit, error) {
		return budget.LimitOf(&mcfgv1.MachineConfigPool{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: mcfgv1.MachineConfigPoolSpec{MaxUnavailable: value},
		}, members)
	}

	DescribeTable("is", func(name string, value *intstr.IntOrString, members, want int) {
		Expect(limitOf(name, value, members)).To(HaveField("Nodes", want))
	},
		Entry("1 by default", "worker", nil, 10, 1),
		Entry("at least 1", "worker", new(intstr.FromInt32(0)), 10, 1),
		Entry("a percentage rounded down", "worker", new(intstr.FromString("29%")), 10, 2),
		Entry("1 for a single master", "master", new(intstr.FromInt32(5)), 1, 1),
		Entry("1 for four masters", "master", new(intstr.FromInt32(5)), 4, 1),
		Entry("2 for five masters", "master", new(intstr.FromInt32(5)), 5, 2),
	)

	DescribeTable("cannot be", func(value intstr.IntOrString) {
		Expect(limitOf("worker", &value, 10)).Error().To(MatchError(ContainSubstring("spec.maxUnavailable")))
	},
		Entry(nil, intstr.FromInt32(-1)),
		Entry(nil, intstr.FromString("2")),
		Entry(nil, intstr.FromString("-5%")),
		Entry(nil, intstr.FromString("101%")),
		Entry(nil, intstr.FromString("half")),
	)
})
