// This suite runs the real daemon on a simulated host. Some specs play the manager
// themselves, and others run the real one.
package daemon_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machinist-dev/machinist/test/fixture"
	"github.com/machinist-dev/machinist/test/integration/harness"
)

var cluster = harness.NewCluster(fixture.WithoutDescriptions)

func TestDaemon(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Daemon")
}

// awaitRenewals lets the daemon see that many renewals of a node's Lease, one by one. A trial
// needs some, so before that it would stay unconfirmed whatever else is true.
func awaitRenewals(node string, count int) {
	GinkgoHelper()
	version := func() (string, error) {
		lease := &coordinationv1.Lease{}
		err := cluster.Client.Get(cluster.Ctx, client.ObjectKey{Namespace: corev1.NamespaceNodeLease, Name: node}, lease)
		return lease.ResourceVersion, err
	}
	cluster.AwaitIdle()
	for range count {
		last, err := version()
		Expect(err).NotTo(HaveOccurred())
		Eventually(version).ShouldNot(Equal(last))
		cluster.AwaitIdle()
	}
}
