// This suite races pauses against admissions.
package pause_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/test/integration/harness"
)

var cluster = harness.NewCluster()

func TestPause(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Pause")
}
