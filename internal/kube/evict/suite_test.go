package evict

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestEviction(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Eviction")
}
