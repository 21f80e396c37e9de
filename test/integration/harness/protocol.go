package harness

import (
	"github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinist-dev/machinist/internal/protocol"
)

// EditOrder changes a node's order, as the manager would.
func (c *Cluster) EditOrder(node string, edit func(*protocol.Order)) {
	ginkgo.GinkgoHelper()
	c.EditNode(node, func(n *corev1.Node) { protocol.EditOrder(n, edit) })
}

// EditDrainStatus changes what a node says of its drain, as the drain controller would.
func (c *Cluster) EditDrainStatus(node string, edit func(*protocol.DrainStatus)) {
	ginkgo.GinkgoHelper()
	c.EditNode(node, func(n *corev1.Node) { protocol.EditDrainStatus(n, edit) })
}

// EditReport changes a node's report, as its daemon would.
func (c *Cluster) EditReport(node string, edit func(*protocol.Report)) {
	ginkgo.GinkgoHelper()
	c.EditNode(node, func(n *corev1.Node) { protocol.EditReport(n, edit) })
}
