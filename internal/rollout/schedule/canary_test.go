package schedule_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/internal/rollout/schedule"
)

func matched(n *schedule.Node) { finished(n); n.Outcome = machinistv1.OutcomeMatched }
func reports(n *schedule.Node) { n.Rollback = protocol.Rollback{ID: "r-" + n.Name, Config: "b"} }
func retried(n *schedule.Node) { n.Retry = n.Rollback.ID }

func inPhase(phase machinistv1.Phase) trait {
	return func(n *schedule.Node) { draining(n); n.Phase, n.Attempt = phase, n.OrderID() }
}

// rolledBack has undone "b" and been given back; rollingBack is still cordoned.
func rolledBack(n *schedule.Node) {
	sent(n)
	reports(n)
	n.State, n.Phase, n.Attempt = mcfgv1.NodeDegraded, machinistv1.PhaseRolledBack, n.OrderID()
}
func rollingBack(n *schedule.Node) { inPhase(machinistv1.PhaseConfirming)(n); reports(n); failed(n) }

// trying heads for "b" with one canary, has verified "a", and has room for three.
// Its nodes hold slot number 1 if they were sent it.
func trying(nodes ...schedule.Node) schedule.Pool {
	p := pool(nodes...)
	p.Limit, p.CanaryCount, p.Canary.Verified = 3, 1, []string{"a"}
	for _, n := range nodes {
		if n.Sequence == 1 {
			p.Slots = append(p.Slots, mcfgv1.Slot{Node: n.Name, Purpose: mcfgv1.SlotUpdate, Sequence: 1})
		}
	}
	return p
}

func canary(name string, stage mcfgv1.CanaryStage) func(*schedule.Pool) {
	return func(p *schedule.Pool) {
		p.Canary.Trying = "b"
		p.Canary.Canaries = append(p.Canary.Canaries, mcfgv1.Canary{Node: name, Stage: stage})
	}
}

var (
	xChosen     = canary("x", mcfgv1.CanaryChosen)
	xActivating = canary("x", mcfgv1.CanaryActivating)
	xConfirmed  = canary("x", mcfgv1.CanaryConfirmed)
)

func canaries(count int) func(*schedule.Pool) {
	return func(p *schedule.Pool) { p.CanaryCount = count }
}
func roomForOne(p *schedule.Pool) { p.Limit = 1 }
func noSlots(p *schedule.Pool)    { p.Slots = nil }
func soaks(p *schedule.Pool)      { p.Soak = time.Minute }
func verifiedB(p *schedule.Pool)  { p.Canary.Verified = []string{"b", "a"} }
func completedB(p *schedule.Pool) { p.LastCompleted = "b" }
func halted(p *schedule.Pool)     { p.Canary.Halts = []mcfgv1.Halt{{Config: "b", ID: "r-x", Node: "x"}} }
func retry(p *schedule.Pool)      { p.Retry = "r-x" }

// verdict is what a decision holds of the pool's target.
func verdict(p schedule.Pool, d schedule.Decision) (text string) {
	if halt := d.Canary.HaltOf(p.Target); halt != nil {
		return "halted by " + halt.Node
	}
	if p.Canary = d.Canary; !p.NeedsCanaries() {
		return "open"
	}
	for _, c := range d.Canary.Canaries {
		text += c.Node + ":" + string(c.Stage) + " "
	}
	return text + "trying"
}

var _ = DescribeTable("Decide, with canaries,", func(p schedule.Pool, wantVerdict, holders, orders string) {
	before := p.Canary.DeepCopy()
	d := schedule.Decide(p, metav1.Time{})
	gotHolders, gotOrders := summary(d)
	Expect(verdict(p, d)).To(Equal(wantVerdict))
	Expect(gotHolders).To(Equal(holders), "slot holders")
	Expect(gotOrders).To(Equal(orders), "orders")
	Expect(p.Canary).To(Equal(*before), "its input")

	By("coming to the same again if no order is delivered")
	p.Slots, p.Canary = d.Slots, d.Canary
	Expect(schedule.Decide(p, metav1.Time{})).To(Equal(d))
},
	Entry("starts with the canaries", with(trying(node("x"), node("y"), node("z")), canaries(2)), "x:Chosen y:Chosen trying", "xy", "x1>b y1>b"),
	Entry("keeps them within the budget", with(trying(node("x"), node("y")), canaries(2), roomForOne), "x:Chosen trying", "x", "x1>b"),
	Entry("can do without", with(trying(node("x"), node("y")), canaries(0)), "open", "xy", "x1>b y1>b"),
	Entry("needs none for an adoption", with(trying(node("x", unadopted), node("y", unadopted)), emptyTarget), "trying", "xy", "x1>b y1>b"),
	Entry("needs none to go back", with(trying(node("x", finished), node("y", finished)), noSlots, reverted), "open", "xy", "x2>a y2>a"),
	Entry("makes none of a node that is at the target",
		with(trying(node("x", finished, func(n *schedule.Node) { n.Phase, n.Attempt = machinistv1.PhaseAwaitingSlot, n.OrderID() }), node("y")), noSlots),
		"y:Chosen trying", "xy", "x2>b y1>b"),
	Entry("makes one of a node that is under way", trying(node("x"), node("y", draining)), "y:Chosen trying", "y", ""),

	Entry("notes that one changes its host", with(trying(node("x", inPhase(machinistv1.PhaseApplying)), node("y")), xChosen), "x:Activating trying", "x", ""),
	Entry("waits for one that is done but unhealthy", with(trying(node("x", finished, notReady), node("y")), xChosen), "x:Activating trying", "x", ""),
	Entry("opens the budget once it is back", with(trying(node("x", finished), node("y"), node("z")), xChosen), "open", "yz", "y1>b z1>b"),
	Entry("waits for the second of two", with(trying(node("x", finished), node("y"), node("z")), xChosen, canaries(2)),
		"x:Confirmed y:Chosen trying", "y", "y1>b"),
	Entry("makes do with as many as there are", with(trying(node("x", finished)), xChosen, canaries(5)), "open", "", ""),
	Entry("replaces one that matched", with(trying(node("x", matched), node("y"), node("z")), xChosen), "y:Chosen trying", "y", "y1>b"),
	Entry("has verified what every node matched", with(trying(node("x", matched)), xChosen, soaks), "open", "", ""),
	Entry("has verified nothing with no nodes", trying(), "trying", "", ""),
	Entry("replaces one that has left", with(trying(node("x", finished, moved), node("y"), node("z")), noSlots, xConfirmed), "y:Chosen trying", "y", "y1>b"),
	Entry("replaces one that was deleted untouched", with(trying(node("y"), node("z")), xChosen), "y:Chosen trying", "y", "y1>b"),
	Entry("starts no more while one is unhealthy", with(trying(node("x", finished, notReady), node("y")), noSlots, xConfirmed, canaries(2)),
		"x:Confirmed trying", "", ""),

	Entry("redirects one holder at a new target and calls the other back",
		with(trying(node("x", draining), node("y", draining)), verifiedB, newTarget), "x:Chosen trying", "xy", "x2>c y2>a"),
	Entry("redirects all at a verified one", with(trying(node("x", draining), node("y", draining)), newTarget,
		func(p *schedule.Pool) { p.Canary.Verified = []string{"c"} }), "open", "xy", "x2>c y2>c"),
	Entry("prefers a healthy node to a holder that may never answer",
		with(trying(node("x", draining, notReady), node("y")), xActivating, newTarget), "y:Chosen trying", "xy", "x2>a y1>c"),
	Entry("takes that holder if it leaves no room for another",
		with(trying(node("x", finished, notReady), node("y")), xActivating, newTarget, roomForOne), "x:Chosen trying", "x", "x2>c"),

	Entry("halts at a rollback, and frees a ready node's slot", with(trying(node("x", rolledBack), node("y")), xActivating), "halted by x", "", ""),
	Entry("keeps an unhealthy one's", with(trying(node("x", rolledBack, notReady), node("y")), xActivating), "halted by x", "x", ""),
	Entry("halts a verified target too", with(trying(node("x", rollingBack), node("y")), verifiedB), "halted by x", "x", ""),
	Entry("halts at a report that the status does not know of", with(trying(node("x", rolledBack), node("y")), noSlots), "halted by x", "", ""),
	Entry("halts if a canary is deleted on trial", with(trying(node("y")), xActivating), "halted by x", "", ""),
	Entry("halts if a canary is replaced in the soak", with(trying(node("x", func(n *schedule.Node) { n.UID = "new" })), xConfirmed, soaks), "halted by x", "", ""),
	Entry("turns back only holders that have not activated",
		with(trying(node("w", inPhase(machinistv1.PhaseApplying)), node("y", inPhase(machinistv1.PhaseRebooting)), node("z", draining)), halted),
		"halted by x", "wyz", "w2>a z2>a"),
	Entry("withdraws an unused slot under a halt", with(held(node("x")), halted), "halted by x", "x", "x1>withdrawn"),
	Entry("does not mistake allow-removal for a retry", with(trying(node("x", rolledBack)), func(p *schedule.Pool) { p.AllowRemoval = true }),
		"halted by x", "", ""),
	Entry("holds a report against no other target", with(trying(node("w"), node("x", rolledBack)), halted, noSlots, newTarget), "x:Chosen trying", "x", "x2>c"),
	Entry("sends a node that rolled back to its own config", with(trying(node("x", rolledBack)), halted, noSlots, reverted), "open", "x", "x2>a"),
	Entry("remembers a halt that no node reports any more", with(trying(node("x")), halted), "halted by x", "", ""),

	Entry("retries with one canary of those that rolled back",
		with(trying(node("w"), node("x", rolledBack), node("y", rolledBack)), halted, noSlots, retry), "x:Chosen trying", "x", "x2>b(r-x)"),
	Entry("retries on a node that was sent back since", with(trying(node("x", reports)), halted, retry), "x:Chosen trying", "x", "x1>b(r-x)"),
	Entry("retries on a node that still holds its slot",
		with(trying(node("x", rollingBack, notReady), node("y")), halted, retry, roomForOne), "x:Chosen trying", "x", "x2>b(r-x)"),
	Entry("retries nothing under a pause", with(trying(node("x", rollingBack, notReady)), halted, retry, paused), "trying", "x", ""),
	Entry("ignores the retry of an earlier halt", with(trying(node("x")), halted, func(p *schedule.Pool) { p.Retry = "old" }), "halted by x", "", ""),
	Entry("ignores a report that was retried", with(trying(node("x", draining, reports, retried)), xChosen), "x:Chosen trying", "x", ""),

	Entry("starts unhealthy nodes to a revert, with no budget to spare",
		with(trying(node("x", finished, notReady), node("y", finished, notReady), node("z", finished)), noSlots, verifiedB, completedB, reverted, roomForOne),
		"open", "xy", "x2>a y2>a"),
	Entry("starts them one by one where they may still serve etcd",
		with(trying(node("x", finished, notReady), node("y", finished, notReady), node("z", finished)), noSlots, verifiedB, completedB, reverted, roomForOne, quorum),
		"open", "x", "x2>a"),
	Entry("starts one to the fix of an unfinished rollout",
		with(trying(node("x", finished, notReady), node("y")), noSlots, verifiedB, newTarget, roomForOne), "x:Chosen trying", "x", "x2>c"),
	Entry("starts none to an ordinary update", with(trying(node("x", notReady), node("y")), verifiedB), "open", "y", "y1>b"),
	Entry("starts none that someone has cordoned",
		with(trying(node("x", finished, notReady, cordoned)), noSlots, verifiedB, reverted), "open", "", ""),
)

var _ = It("lets the soak run in full, and again after a canary was unhealthy", func() {
	p := with(trying(node("x", finished), node("y")), xChosen, soaks)
	ordersAt := func(elapsed time.Duration) []schedule.Order {
		d := schedule.Decide(p, metav1.NewTime(time.Unix(0, 0).Add(elapsed)))
		p.Slots, p.Canary = d.Slots, d.Canary
		return d.Orders
	}
	Expect(ordersAt(0)).To(BeEmpty())
	p.Nodes[0] = node("x", finished, notReady)
	Expect(ordersAt(59 * time.Second)).To(BeEmpty())
	Expect(ordersAt(time.Hour)).To(BeEmpty())
	p.Nodes[0] = node("x", finished)
	Expect(ordersAt(time.Hour + 900*time.Millisecond)).To(BeEmpty())
	Expect(ordersAt(time.Hour + time.Minute)).To(BeEmpty())
	Expect(ordersAt(time.Hour + time.Minute + time.Second)).To(HaveLen(1))
})

var _ = It("takes a halted target off the verified ones, so that a retry needs a canary", func() {
	Expect(schedule.Decide(with(trying(node("x", rolledBack)), verifiedB), metav1.Time{}).Canary.Verified).To(ConsistOf("a"))
})

var _ = It("forgets an approved retry once its node knows", func() {
	p := trying(node("x", draining, reports, retried), node("y", reports))
	p.Canary.RetryApproved = []string{"r-x", "r-y", "r-gone"}
	Expect(schedule.Decide(p, metav1.Time{}).Canary.RetryApproved).To(ConsistOf("r-y"))
})

var _ = It("bounds what it remembers", func() {
	var status mcfgv1.CanaryStatus
	for i := range 50 {
		config := fmt.Sprint(i)
		x := node("x", func(n *schedule.Node) { n.Current, n.Desired = config, config })
		if i%2 == 1 {
			x = node("x", func(n *schedule.Node) {
				n.Rollback = protocol.Rollback{ID: config, Config: config, Reason: string(make([]byte, 1<<16))}
			})
		}
		status = schedule.Decide(schedule.Pool{Target: config, Limit: 1, State: schedule.State{Canary: status}, Nodes: []schedule.Node{x}}, metav1.Time{}).Canary
	}
	Expect(status.Verified).To(And(HaveLen(10), ContainElement("48")))
	Expect(status.Halts).To(And(HaveLen(10), HaveEach(HaveField("Reason", HaveLen(1000)))))
	Expect(status.HaltOf("49")).NotTo(BeNil())
})
