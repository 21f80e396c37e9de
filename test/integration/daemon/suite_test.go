// This suite runs the real daemon on a simulated host. Some specs play the manager
// themselves, and others run the real one.
package daemon_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/test/integration/harness"
)

var cluster = harness.NewCluster()

func TestDaemon(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Daemon")
}
