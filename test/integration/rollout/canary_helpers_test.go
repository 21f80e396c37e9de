package rollout_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simnode"
)

var (
	status  = cluster.Status("worker")
	holders = cluster.Holders("worker")
	all     = []string{"w1", "w2", "w3"}

	manager  *Manager
	observer *Observer
	original string
)

// startPool brings up three nodes, of which two may be out at once.
func startPool() {
	cluster.AddNodes("w", len(all))
	cluster.StartStandIn(simnode.StandIn{Trials: true})
	manager = cluster.StartManager()
	original = cluster.AwaitUpdated("worker", len(all))
	cluster.SetMaxUnavailable("worker", "2")
	observer = cluster.Observe()
}

func restartManager() {
	manager.Stop()
	manager = cluster.StartManager()
}

func stopAt(phase machinistv1.Phase, nodes ...string) {
	GinkgoHelper()
	for _, node := range nodes {
		cluster.Annotate(node, simnode.StopAt, string(phase))
	}
}

// stall has stand-ins stop once their nodes are drained, or go on again.
func stall(stalled bool, nodes ...string) {
	GinkgoHelper()
	value := ""
	if stalled {
		value = "true"
	}
	for _, node := range nodes {
		cluster.Annotate(node, simnode.Stall, value)
	}
}

func proceed(nodes ...string) {
	GinkgoHelper()
	stopAt("", nodes...)
}

func awaitPhase(phase machinistv1.Phase, nodes ...string) {
	GinkgoHelper()
	for _, node := range nodes {
		Eventually(cluster.State(node)).Should(And(HaveField("Phase", phase), HaveField("Answered()", true)))
	}
}

// change adds a MachineConfig, and annotates nodes with the new target before any starts.
func change(name, key string, nodes ...string) (target string) {
	GinkgoHelper()
	cluster.Pause("worker", true)
	target = cluster.Change("worker", name)
	for _, node := range nodes {
		cluster.Annotate(node, key, target)
	}
	cluster.Pause("worker", false)
	return target
}

// awaitRecovery waits until the pool is updated, and reports no problem.
func awaitRecovery() (target string) {
	GinkgoHelper()
	target = cluster.AwaitUpdated("worker", len(all))
	Expect(status()).To(And(HaveCondition(mcfgv1.PoolDegraded, false), HaveField("DegradedMachineCount", BeZero()), HaveField("Notices", BeEmpty())))
	return target
}

func beHalted(parts ...string) OmegaMatcher {
	return And(HaveCondition(mcfgv1.PoolDegraded, true, parts...), HaveNotice(mcfgv1.NoticeHalted, parts...))
}
