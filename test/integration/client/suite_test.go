// This suite tests what users and their tools see of a cluster: the commands maintenance,
// plan and status, the MachineConfigNodes, and the metrics.
//
// `make test-race` runs the specs labelled race, which have the most going on at once.
package client_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/test/integration/harness"
)

var cluster = harness.NewCluster().WithoutNodeStatus()

func TestClient(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Client")
}
