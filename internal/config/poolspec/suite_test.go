package poolspec_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/test/fixture"
)

func TestPoolSpec(t *testing.T) {
	fixture.FixRapidSeed(t)
	RegisterFailHandler(Fail)
	RunSpecs(t, "PoolSpec")
}
