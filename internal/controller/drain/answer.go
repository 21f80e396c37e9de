package drain

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// answerDrain tells all who have asked that the node is empty.
func answerDrain(node *corev1.Node) {
	n := protocol.Of(node)
	if daemonAsks(n) {
		answerDaemon(node)
		node.Annotations[machinistv1.DrainedForAnnotation] = strconv.FormatInt(n.Admission, 10)
	}
	if n.Maintenance != "" {
		node.Annotations[machinistv1.MaintenanceDrainedAnnotation] = n.Maintenance
	}
	protocol.ForgetProgress(node)
}

func answerDaemon(node *corev1.Node) {
	node.Annotations[mcfgv1.LastAppliedDrainAnnotation] = node.Annotations[mcfgv1.DesiredDrainAnnotation]
}
