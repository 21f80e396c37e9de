package nodestatus

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/machinist-dev/machinist/internal/kube/message"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// tellDisplaced records an event when a host has kept new copies. A daemon may not create events itself.
func (r *reconciler) tellDisplaced(before, after *corev1.Node) {
	if copies := protocol.ReportOf(after).Displaced; copies != "" && copies != protocol.ReportOf(before).Displaced {
		r.recorder.Eventf(after, nil, corev1.EventTypeWarning, "FilesDisplaced", "Update",
			"%s", message.Note("Kept a copy of what Machinist did not write: "+copies))
	}
}
