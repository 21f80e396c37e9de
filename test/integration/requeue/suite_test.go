// This suite fails the manager's requests.
package requeue_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/test/fixture"
	"github.com/machinist-dev/machinist/test/integration/harness"
)

var cluster = harness.NewCluster(fixture.WithoutPoolRules)

func TestRequeue(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Requeue")
}
