package drain

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/machinist-dev/machinist/internal/protocol"
)

// answerDrain tells all who have asked that the node is empty.
func answerDrain(node *corev1.Node) {
	n := protocol.Of(node)
	protocol.EditDrainStatus(node, func(d *protocol.DrainStatus) {
		if daemonAsks(n) {
			d.LastDrain, d.DrainedFor = n.Drain, n.Sequence
		}
		if n.Maintenance != "" {
			d.MaintenanceDrained = n.Maintenance
		}
		d.DrainProgress = protocol.DrainProgress{}
	})
}

func answerDaemon(node *corev1.Node) {
	protocol.EditDrainStatus(node, func(d *protocol.DrainStatus) { d.LastDrain = protocol.ReportOf(node).Drain })
}
