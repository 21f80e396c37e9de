package schedule_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/rollout/schedule"
)

func etcd(n *schedule.Node)       { n.Roles.Etcd = true }
func apiServer(n *schedule.Node)  { n.Roles.ControlPlane = true }
func microK8s(n *schedule.Node)   { n.Roles.ControlPlane, n.Roles.MicroK8s = true, true }
func removing(n *schedule.Node)   { n.Removing = true }
func roomForAll(p *schedule.Pool) { p.Limit = 10 }

// quorum says that the pool's nodes are of the control plane. Those with no role are so as pool master's are.
func quorum(p *schedule.Pool) {
	p.Name = "m"
	for _, n := range p.Nodes {
		p.ControlPlane = append(p.ControlPlane, schedule.ControlPlaneNode{Node: n.Node, Pool: p.Name})
	}
}

// elsewhere adds a control-plane node of another pool, or with no name of none.
func elsewhere(pool string, n schedule.Node) func(*schedule.Pool) {
	return func(p *schedule.Pool) {
		p.ControlPlane = append(p.ControlPlane, schedule.ControlPlaneNode{Node: n.Node, Pool: pool})
	}
}

// slotElsewhere is the same for a node that has slot number 1 there.
func slotElsewhere(pool string, n schedule.Node) func(*schedule.Pool) {
	return func(p *schedule.Pool) {
		p.ControlPlane = append(p.ControlPlane, schedule.ControlPlaneNode{Node: n.Node, Pool: pool, Slot: &mcfgv1.Slot{Sequence: 1}})
	}
}

func pressure(n *schedule.Node) { n.BadCondition, n.KubeletReady = "DiskPressure=True", true }

func hadThree(p *schedule.Pool) { p.EtcdNodes = 3 }

var _ = DescribeTable("Decide, with a control plane,", expectOutline,
	Entry("takes one of three in a pool of any name", with(pool(node("x", etcd), node("y", etcd), node("z", etcd)), roomForAll, quorum), "x:U", "x>b"),
	Entry("takes two of five",
		with(pool(node("v", apiServer), node("w", apiServer), node("x", apiServer), node("y", apiServer), node("z", apiServer)), roomForAll, quorum),
		"v:U w:U", "v>b w>b"),
	Entry("takes one of five of MicroK8s",
		with(pool(node("v", microK8s), node("w", microK8s), node("x", microK8s), node("y", microK8s), node("z", microK8s)), roomForAll, quorum),
		"v:U", "v>b"),
	Entry("counts dedicated etcd servers apart from the API servers",
		with(pool(node("v", etcd), node("w", etcd), node("x", etcd), node("y", apiServer), node("z", apiServer)), roomForTwo, quorum),
		"v:U y:U", "v>b y>b"),
	Entry("holds no other node of the pool back", with(pool(node("x", etcd), node("y", etcd)), roomForAll, quorum,
		func(p *schedule.Pool) { p.Nodes = append(p.Nodes, node("z")) }), "x:U z:U", "x>b z>b"),

	Entry("counts a dead node that is excluded, or in no pool",
		with(pool(node("x", etcd), node("y", etcd)), quorum, elsewhere("", node("z", etcd, notReady))), "", ""),
	Entry("counts one that is cordoned", with(pool(node("x", etcd), node("y", etcd)), quorum, elsewhere("", node("z", etcd, cordoned))), "", ""),
	Entry("counts one that is being removed", with(pool(node("x", etcd), node("y", etcd), node("z", etcd, removing)), quorum), "", ""),
	Entry("counts it against a request too",
		with(pool(node("x", etcd), node("y", etcd)), quorum, elsewhere("", node("z", etcd, notReady)), asks("r x reboot")), "", ""),
	Entry("counts it against one that only has DiskPressure",
		with(pool(node("x", etcd, pressure), node("y", etcd)), quorum, elsewhere("", node("z", etcd, notReady)), asks("r x reboot")), "", ""),
	Entry("repairs one of several that have DiskPressure",
		with(pool(node("x", etcd, pressure), node("y", etcd, pressure), node("z", etcd)), quorum, reverted, asks("r x reboot")), "x:M", "x>a[1 R]"),
	Entry("goes on beside a healthy one", with(pool(node("x", etcd), node("y", etcd)), quorum, elsewhere("", node("z", etcd))), "x:U", "x>b"),
	Entry("takes neither of two that are left of three", with(pool(node("x", etcd), node("y", etcd)), quorum, hadThree), "", ""),
	Entry("nor any of three that are left of five", with(pool(node("x", etcd), node("y", etcd), node("z", etcd)), quorum,
		func(p *schedule.Pool) { p.EtcdNodes = 5 }), "", ""),
	Entry("not even a cordoned one", with(pool(node("x", etcd, cordoned), node("y", etcd)), quorum, hadThree, asks("r x")), "", ""),
	Entry("takes one of two that were never more", with(pool(node("x", etcd), node("y", etcd)), quorum), "x:U", "x>b"),

	Entry("stores a slot before its order, if another pool has part of the quorum",
		with(pool(node("x", etcd), node("y", etcd)), quorum, elsewhere("o", node("z", etcd))), "x:U", ""),
	Entry("gives the order in the next decision", with(held(node("x", etcd), node("y", etcd)), quorum, elsewhere("o", node("z", etcd))), "x:U", "x>b"),
	Entry("withdraws the slot if the other pool has stored one too",
		with(held(node("x", etcd), node("y", etcd)), quorum, slotElsewhere("o", node("z", etcd))), "x:U", "x"),
	Entry("does so for an unhealthy node too",
		with(held(node("x", etcd, notReady), node("y", etcd)), quorum, slotElsewhere("o", node("z", etcd, notReady)), asks("r x reboot")), "x:U", "x"),
	Entry("waits for a node that another pool is updating",
		with(pool(node("x", etcd), node("y", etcd)), quorum, slotElsewhere("o", node("z", etcd, sent))), "", ""),
)

var _ = DescribeTable("Of two pools whose nodes wait in mid-update, the first by name goes on", func(other, orders string) {
	waiting := func(n *schedule.Node) { n.Desired = "b" }
	expectOutline(with(held(node("x", etcd, waiting), node("y", etcd)), quorum, slotElsewhere(other, node("z", etcd, waiting))), "x:U", orders)
},
	Entry(nil, "a", ""),
	Entry(nil, "o", "x>b"),
)

var _ = It("stops a drain that has not begun when a node of its quorum fails in another pool", func() {
	x := node("x", etcd, wantsDrain)
	p := with(held(x, node("y", etcd)), quorum, elsewhere("o", node("z", etcd, notReady)))
	d := schedule.Decide(p, noon)
	Expect(schedule.MayDrain(d.Slots, x.Node)).To(BeFalse())
	Expect(d.Waiting).To(HaveKeyWithValue(mcfgv1.NoticeQuorumAtRisk, ConsistOf("x")))
	Expect(d.ControlPlaneOut).To(ConsistOf("z"))
})

var _ = It("suspends a drain that has begun while another node of its quorum is down, and lets that one be repaired", func() {
	x := node("x", etcd, draining)
	decide := func(p schedule.Pool, z schedule.Node) schedule.Pool {
		p.Nodes, p.ControlPlane = []schedule.Node{x, node("y", etcd), z}, nil
		quorum(&p)
		step(&p)
		return p
	}
	p := decide(held(), node("z", etcd, notReady))
	Expect(schedule.MayDrain(p.Slots, x.Node)).To(BeFalse())
	Expect(decide(with(p, asks("r z reboot")), node("z", etcd, notReady)).Slots).To(HaveLen(2))
	Expect(schedule.MayDrain(decide(p, node("z", etcd)).Slots, x.Node)).To(BeTrue())
})

var _ = DescribeTable("A drain that has begun, beside a node that is in service and in maintenance in another pool,", func(number int64, goesOn bool) {
	x, z := node("x", etcd, draining), node("z", etcd)
	z.Maintenance, z.HeldBy = "1", "r/uid"
	slot := &mcfgv1.Slot{Node: "z", Sequence: 1, Maintenance: &mcfgv1.SlotMaintenance{Number: number}}
	p := with(held(x, node("y", etcd)), quorum)
	p.ControlPlane = append(p.ControlPlane, schedule.ControlPlaneNode{Node: z.Node, Pool: "o", Slot: slot})
	Expect(schedule.MayDrain(schedule.Decide(p, noon).Slots, x.Node)).To(Equal(goesOn))
},
	Entry("waits if that node may be drained", int64(1), false),
	Entry("goes on if that node waits too", int64(2), true),
)

var _ = DescribeTable("The count of etcd's nodes", func(before, nodes, after int) {
	p := pool()
	for i := range nodes {
		p.Nodes = append(p.Nodes, node(string(rune('a'+i)), apiServer))
	}
	p.EtcdNodes = before
	Expect(schedule.Decide(with(p, quorum), noon).EtcdNodes).To(Equal(after))
},
	Entry("follows a cluster that grows", 1, 3, 3),
	Entry("leaves out the extra node of a replacement", 3, 4, 3),
	Entry("stays when nodes are deleted", 5, 3, 5),
	Entry("follows down to one", 3, 1, 1),
)
