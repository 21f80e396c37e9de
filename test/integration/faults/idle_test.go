package faults_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simnode"
)

// Every spec that expects nothing to happen would pass if AwaitIdle returned early.
var _ = It("AwaitIdle outlasts a manager's start and a whole rollout", func() {
	cluster.AddNodes("w", 2)
	cluster.StartStandIn(simnode.StandIn{})
	cluster.StartManager()
	cluster.AwaitIdle()
	original := target("worker")
	Expect(original).NotTo(BeEmpty())
	Expect(cluster.State("w2")()).To(BeDoneAt(original))

	cluster.Create(fixture.MachineConfig("one", "worker", fixture.File("/etc/one", "one")))
	cluster.AwaitIdle()
	Expect(target("worker")).NotTo(Equal(original))
	Expect(cluster.State("w2")()).To(BeDoneAt(target("worker")))
})
