package nodestatus

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// The specs that need an API server are in test/integration/client.
func TestNodeStatus(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Node status")
}
