// This suite changes hosts behind the backs of real daemons, and sets the policies that they follow.
package trial_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/test/integration/harness"
)

var cluster = harness.NewCluster()

func TestTrial(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Trial")
}
