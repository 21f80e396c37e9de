package schedule_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/rollout/schedule"
)

func aMinute(schedule.Node) time.Duration { return time.Minute }

// rollOut calls Decide until it starts no more nodes. Each update takes a minute, and succeeds.
func rollOut(p schedule.Pool) (estimate schedule.Estimate) {
	p.Nodes = slices.Clone(p.Nodes)
	for now := noon; ; {
		for i, member := range p.ControlPlane {
			p.ControlPlane[i].Node = p.Nodes[slices.IndexFunc(p.Nodes, func(n schedule.Node) bool { return n.Name == member.Name })].Node
		}
		d := schedule.Decide(p, now)
		p.State = d.State
		var wave []string
		for _, slot := range d.Slots {
			n := &p.Nodes[slices.IndexFunc(p.Nodes, func(n schedule.Node) bool { return n.Name == slot.Node })]
			n.State, n.Current, n.Desired, n.Sequence = mcfgv1.NodeDone, p.Target, p.Target, slot.Sequence
			wave = append(wave, n.Name)
		}
		switch {
		case len(wave) > 0:
			estimate.Waves, estimate.Duration = append(estimate.Waves, wave), estimate.Duration+time.Minute
			now = metav1.NewTime(now.Add(time.Minute))
		case p.Canary.SoakingSince != nil && slices.ContainsFunc(p.Nodes, func(n schedule.Node) bool { return n.Ready() && p.Behind(n) }):
			estimate.Duration += p.Soak
			now = metav1.NewTime(p.Canary.SoakingSince.Add(p.Soak))
		default:
			return estimate
		}
	}
}

func randomPool(seed uint64) schedule.Pool {
	random := rand.New(rand.NewPCG(seed, 0))
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	p := pool()
	p.Limit, p.CanaryCount, p.Soak = 1+random.IntN(5), random.IntN(4), time.Duration(random.IntN(2))*time.Hour
	p.TargetEmpty, p.ManagerNode = oneIn(5), fmt.Sprint("n", 10+random.IntN(20))
	racks, etcdNodes := []string{"", "r1", "r2", "r3"}[:1+random.IntN(4)], []int{0, 0, 3, 5}[random.IntN(4)]
	for i := range 5 + random.IntN(15) {
		n := node(fmt.Sprint("n", 10+i), rack(racks[random.IntN(len(racks))]))
		switch {
		case i < etcdNodes:
			etcd(&n)
			p.ControlPlane = append(p.ControlPlane, schedule.ControlPlaneNode{Node: n.Node})
		case oneIn(10):
			fresh(&n)
		case oneIn(9):
			unadopted(&n)
		case oneIn(8):
			finished(&n)
		case oneIn(7):
			failed(&n)
		case oneIn(6):
			// The limit grows with it, so that the rollout can end.
			notReady(&n)
			p.Limit++
		}
		p.Nodes = append(p.Nodes, n)
	}
	return p
}

var _ = Describe("Waves", func() {
	sizes := func(p schedule.Pool) (sizes []int) {
		for _, wave := range schedule.Waves(p, noon, aMinute).Waves {
			sizes = append(sizes, len(wave))
		}
		return sizes
	}
	nodes := func(count int) (nodes []schedule.Node) {
		for i := range count {
			nodes = append(nodes, node(fmt.Sprintf("n%04d", i)))
		}
		return nodes
	}

	It("are those that Decide gives", func() {
		for seed := range uint64(1000) {
			got, want := schedule.Waves(randomPool(seed), noon, aMinute), rollOut(randomPool(seed))
			for _, wave := range slices.Concat(got.Waves, want.Waves) {
				slices.Sort(wave)
			}
			Expect(got).To(Equal(want), "seed %d", seed)
		}
	})

	It("keep to the cap on slots, as Decide does", func() {
		p := with(pool(nodes(1200)...), func(p *schedule.Pool) { p.Limit = 1000 })
		Expect(sizes(p)).To(Equal([]int{500, 500, 200}))
		Expect(schedule.Waves(p, noon, aMinute)).To(Equal(rollOut(p)))
	})

	It("take 5,000 nodes one by one", func() {
		Expect(sizes(pool(nodes(5000)...))).To(HaveLen(5000))
	})

	It("leave out a pause and a halt", func() {
		Expect(sizes(with(pool(nodes(3)...), roomForTwo, paused, halted))).To(Equal([]int{2, 1}))
	})

	It("update a new node like any other if it first gets an older config", func() {
		Expect(sizes(with(pool(node("x"), node("y", fresh), node("z", fresh)), verifiedA))).To(Equal([]int{1, 1, 1}))
	})

	It("start with the nodes that have started, and refill a slot as soon as it is free", func() {
		left := map[string]time.Duration{"w": 50 * time.Second, "x": 10 * time.Second, "y": time.Minute}
		p := with(held(node("w"), node("x", draining), node("y")), roomForTwo)
		Expect(schedule.Waves(p, noon, func(n schedule.Node) time.Duration { return left[n.Name] })).
			To(Equal(schedule.Estimate{Waves: [][]string{{"x", "w"}, {"y"}}, Duration: 70 * time.Second}))
	})

	DescribeTable("assume room for one node, and say so,", func(p schedule.Pool) {
		Expect(schedule.Waves(p, noon, aMinute)).To(Equal(schedule.Estimate{Waves: [][]string{{"x"}, {"y"}}, Duration: 2 * time.Minute, Blocked: true}))
	},
		Entry("if the budget is used up", pool(node("x"), node("y"), node("z", cordoned))),
		Entry("if the quorum can spare no node", with(pool(node("x", etcd), node("y", etcd)), roomForAll, quorum, hadThree)),
	)
})
