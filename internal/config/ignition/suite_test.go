package ignition_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/test/fixture"
)

func TestIgnition(t *testing.T) {
	fixture.FixRapidSeed(t)
	RegisterFailHandler(Fail)
	RunSpecs(t, "Ignition")
}
