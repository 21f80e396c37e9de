package schedule_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/rollout/schedule"
)

// pools decide one after the other, or all from the same view, as leaders that race do.
type pools struct {
	all []*schedule.Pool
	now time.Time
}

// add makes a pool of two nodes, named after it, that heads for "b" with these changes.
func (ps *pools) add(name string, changes ...string) *schedule.Pool {
	p := trying(node(name+"1"), node(name+"2"))
	p.Name, p.ChangeIDs = name, changes
	ps.all = append(ps.all, &p)
	return &p
}

func (ps *pools) peersOf(p *schedule.Pool) (peers []schedule.Peer) {
	for _, other := range ps.all {
		if other != p {
			peers = append(peers, schedule.Peer{Name: other.Name, Target: other.Target, HasNodes: true, Canary: other.Canary})
		}
	}
	return peers
}

// decide has these pools read, and then all write. It returns the nodes that are sent to their targets.
func (ps *pools) decide(together ...*schedule.Pool) (started []string) {
	for _, p := range together {
		p.Peers = ps.peersOf(p)
	}
	for _, p := range together {
		d := schedule.Decide(*p, metav1.NewTime(ps.now))
		p.Slots, p.Canary = d.Slots, d.Canary
		// The controller looks these up.
		if halt := p.Canary.HaltOf(p.Target); halt != nil && halt.Pool == "" {
			halt.ChangeIDs = p.ChangeIDs
		}
		for _, order := range d.Orders {
			for i := range p.Nodes {
				if n := &p.Nodes[i]; n.Name == order.Node && !order.Withdraw {
					n.Desired, n.Sequence, n.Retry = order.Config, order.Sequence, order.Retry
					if order.Config == p.Target {
						started = append(started, n.Name)
					}
				}
			}
		}
	}
	return started
}

// run lets all pools race until they have come to rest.
func (ps *pools) run() (started []string) {
	for range 6 {
		started = append(started, ps.decide(ps.all...)...)
	}
	return started
}

var _ = Describe("A change that pools share", func() {
	var (
		ps   *pools
		p, q *schedule.Pool
	)
	BeforeEach(func() {
		ps = &pools{now: noon.Time}
		p, q = ps.add("p", "+1"), ps.add("q", "+1", "+2")
	})
	confirm := func(p *schedule.Pool) { p.Nodes[0].Current = p.Target }

	It("goes to one canary, and then to each pool's own", func() {
		ps.add("r", "+1")
		Expect(ps.run()).To(ConsistOf("p1"))
		confirm(p)
		Expect(ps.run()).To(ConsistOf("p2", "q1", "r1"))
	})

	It("stays with a pool that started before it could see a better claim", func() {
		ps.decide(q)
		Expect(ps.decide(p, q)).To(ConsistOf("q1"))
		Expect(ps.run()).To(BeEmpty())
	})

	It("holds back no pool that lacks it", func() {
		ps.add("r", "+3")
		Expect(ps.run()).To(ConsistOf("p1", "r1"))
	})

	It("does not go to the control plane first, even if that has its target first", func() {
		p.ControlPlane = []schedule.ControlPlaneNode{{Node: p.Nodes[0].Node, Pool: "p"}}
		Expect(append(ps.decide(p), ps.decide(p)...)).To(BeEmpty())
		ps.decide(q)
		ps.now = ps.now.Add(time.Minute)
		Expect(ps.run()).To(ConsistOf("q1"))
	})

	It("goes to the control plane if no other pool will do", func() {
		p.ControlPlane, q.Paused = []schedule.ControlPlaneNode{{Node: p.Nodes[0].Node, Pool: "p"}}, true
		ps.run()
		ps.now = ps.now.Add(time.Minute)
		Expect(ps.run()).To(ConsistOf("p1"))
	})

	DescribeTable("does not wait for a pool that cannot start", func(obstacle func(*schedule.Pool)) {
		obstacle(p)
		Expect(ps.run()).To(ConsistOf("q1"))
	},
		Entry("for a pause", paused),
		Entry("for its windows", closed),
		Entry("for its budget", func(p *schedule.Pool) { p.Limit, p.Nodes[1].Cordoned = 1, true }),
	)

	It("goes to one more pool when a drain is stuck, and to none when a trial is", func() {
		ps.add("r", "+1")
		ps.run()
		p.Nodes[0] = node("p1", draining)
		ps.now = ps.now.Add(time.Minute)
		Expect(ps.run()).To(BeEmpty())
		ps.now = ps.now.Add(time.Minute)
		Expect(ps.run()).To(ConsistOf("q1"))

		q.Nodes[0] = node("q1", inPhase(machinistv1.PhaseRebooting))
		ps.run()
		ps.now = ps.now.Add(time.Hour)
		Expect(ps.run()).To(BeEmpty())
	})

	Context("and that is rolled back in one", func() {
		BeforeEach(func() {
			p.Paused = true
			Expect(ps.run()).To(ConsistOf("q1"))
			q.Nodes[0] = node("q1", rolledBack)
			ps.run()
			p.Paused = false
		})

		It("halts the others", func() {
			Expect(ps.run()).To(BeEmpty())
			Expect(p.Canary.HaltOf("b")).To(And(HaveField("Pool", "q"), HaveField("Node", "q1")))
		})

		It("halts one with no canaries, and one that gets the change later", func() {
			p.CanaryCount = 0
			ps.add("r", "+2", "+9")
			Expect(ps.run()).To(BeEmpty())
		})

		It("halts them still when that pool is deleted", func() {
			ps.all = ps.all[:1]
			Expect(ps.run()).To(BeEmpty())
		})

		It("is retried on the node that rolled back, and on no other", func() {
			q.Retry = "r-q1"
			Expect(ps.run()).To(ConsistOf("q1"))
			Expect(p.Canary.Halts).To(BeEmpty())
		})

		It("can be retried in another pool alone", func() {
			p.Retry = "r-q1"
			Expect(ps.run()).To(ConsistOf("p1"))
			Expect(q.Canary.HaltOf("b")).NotTo(BeNil())
		})

		It("goes on once that pool has confirmed it, without the config that failed", func() {
			q.Target, q.ChangeIDs = "c", []string{"+1"}
			Expect(ps.run()).To(ConsistOf("q1"))
			q.Nodes[0] = node("q1", func(n *schedule.Node) { n.Current, n.Desired, n.Sequence = "c", "c", 2 })
			Expect(ps.run()).To(ConsistOf("q2", "p1"))
		})

		It("does not halt its fix", func() {
			p.Target, p.ChangeIDs = "c", []string{"+fixed"}
			Expect(ps.run()).To(ConsistOf("p1"))
		})
	})

	It("halts a pool in mid-rollout, but not one that has finished", func() {
		r := ps.add("r", "+1")
		ps.run()
		confirm(p)
		ps.run()
		p.Nodes[1].Current = "b"
		confirm(r)
		r.Paused = true
		ps.run()
		q.Nodes[0] = node("q1", rolledBack)
		r.Paused = false
		ps.decide(q)
		Expect(ps.run()).To(BeEmpty())
		Expect(r.Canary.Halts).To(HaveLen(1))
		Expect(p.Canary.Halts).To(BeEmpty())
	})
})
