package schedule_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/rollout/schedule"
	"github.com/machinist-dev/machinist/internal/rollout/status"
)

var _ = DescribeTable("A request's progress", func(p schedule.Pool, want string) {
	pool := &mcfgv1.MachineConfigPool{Status: mcfgv1.MachineConfigPoolStatus{Slots: schedule.Decide(p, noon).Slots}}
	progress := status.RequestFacts{Request: p.Requests[0], State: &p.Nodes[0].Node, Pool: pool}.Progress()
	Expect(string(progress.Phase) + " " + progress.Reason).To(Equal(want))
},
	Entry(nil, with(pool(node("x"), node("y", cordoned)), asks("r x")), "Pending WaitingForBudget"),
	Entry(nil, with(pool(node("x", func(n *schedule.Node) { n.State = "" })), asks("r x reboot")), "Pending NoDaemon"),
	Entry(nil, with(pool(node("x", moved, func(n *schedule.Node) { n.Excluded = true })), asks("r x")), "Pending NodeExcluded"),
	Entry(nil, with(held(node("x", draining, begun)), asks("r x")), "Draining NodeUpdating"),
	Entry(nil, with(inSession(node("x", heldForR, notReady)), asks("r x")), "Ready Drained"),
	Entry("once someone has uncordoned the node", with(inSession(node("x", heldForR, func(n *schedule.Node) { n.Cordoned = false })), asks("r x")),
		"Draining Draining"),
	Entry("when a blocked drain has lost its room",
		with(inSession(node("x", func(n *schedule.Node) { n.Maintenance, n.Withdrawn, n.HeldBy, n.DrainBlocked = "1", 1, "r/R", "db" }),
			node("y", notReady)), asks("r x")), "Draining WaitingForBudget"),
	Entry("when its predecessor of the same name had the node",
		with(inSession(node("x", drainedInSession, func(n *schedule.Node) { n.HeldBy = "r/old" })), paused, asks("r x")), "Draining Draining"),
	Entry(nil, with(inSession(node("x", dueForR, begun)), paused, asks("r x reboot")), "Rebooting Rebooting"),
	Entry("while the node is still cordoned for it", with(inSession(node("x", rebooted)), paused, asks("r x reboot")), "Rebooting Uncordoning"),
	Entry("while the node stays cordoned for another", with(inSession(node("x", rebooted)), paused, asks("r x reboot", "s x")), "Completed Rebooted"),
)
