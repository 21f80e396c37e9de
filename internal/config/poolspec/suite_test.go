package poolspec_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestPoolSpec(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "PoolSpec")
}
