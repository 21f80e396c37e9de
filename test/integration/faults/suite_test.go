// This suite makes life hard for the manager, and expects that no node suffers. Users
// delete and mistype objects, requests fail, caches lag, and two managers lead at once.
package faults_test

import (
	"net/http"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/process"
	"github.com/machinist-dev/machinist/test/simnode"
)

var (
	cluster = NewCluster(fixture.WithoutDescriptions, fixture.WithoutPoolRules).WithoutNodeStatus()

	manager  *Manager
	observer *Observer
	status   = cluster.Status("worker")
)

type sender = func() (*http.Response, error)

func TestFaults(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Faults")
}

func TestMain(m *testing.M) {
	process.Main()
	m.Run()
}

// start runs a manager and stand-ins, and waits until the pools have adopted that many nodes.
func start(nodes map[string]int) {
	GinkgoHelper()
	cluster.StartStandIn(simnode.StandIn{Trials: true})
	manager = cluster.StartManager()
	for pool, count := range nodes {
		cluster.AwaitUpdated(pool, count)
	}
	observer = cluster.Observe()
}

// startPlain is start for workers whose daemons speak only OpenShift's protocol. It returns their config.
func startPlain(nodes int) (config string) {
	GinkgoHelper()
	cluster.AddNodes("w", nodes)
	cluster.StartStandIn(simnode.StandIn{})
	manager = cluster.StartManager()
	config = cluster.AwaitUpdated("worker", nodes)
	observer = cluster.Observe()
	return config
}

// backup returns an object as a backup tool creates it again.
func backup[T client.Object](object T) T {
	GinkgoHelper()
	Expect(cluster.Client.Get(cluster.Ctx, client.ObjectKeyFromObject(object), object)).To(Succeed())
	object.SetResourceVersion("")
	object.SetUID("")
	return object
}

func target(pool string) string { return cluster.Pool(pool).Spec.Configuration.Name }

// awaitStatus waits for a status that describes the pool's current spec.
func awaitStatus(name string, matchers ...OmegaMatcher) {
	GinkgoHelper()
	Eventually(func(g Gomega) mcfgv1.MachineConfigPoolStatus {
		pool := cluster.Pool(name)
		g.Expect(pool.Status.ObservedGeneration).To(Equal(pool.Generation))
		return pool.Status
	}).Should(SatisfyAll(matchers...))
}
