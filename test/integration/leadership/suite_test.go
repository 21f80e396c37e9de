// This suite stops, freezes and doubles the manager.
package leadership_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/process"
)

var cluster = harness.NewCluster()

func TestLeadership(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Leadership")
}

func TestMain(m *testing.M) {
	process.Main()
	m.Run()
}
