// This suite takes pools of nodes through rollouts, canaries, drains and maintenance.
package rollout_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/test/fixture"
	"github.com/machinist-dev/machinist/test/integration/harness"
)

var cluster = harness.NewCluster(fixture.WithoutDescriptions).WithoutNodeStatus()

func TestRollout(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Rollout")
}
