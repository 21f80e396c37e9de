package nodestatus

import (
	corev1 "k8s.io/api/core/v1"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

// tellDisplaced records an event when a host has kept new copies. A daemon may not create events itself.
func (r *reconciler) tellDisplaced(before, after *corev1.Node) {
	if copies := after.Annotations[machinistv1.DisplacedAnnotation]; copies != "" && copies != before.Annotations[machinistv1.DisplacedAnnotation] {
		r.recorder.Eventf(after, nil, corev1.EventTypeWarning, "FilesDisplaced", "Update",
			"%s", message.Note("Kept a copy of what Machinist did not write: "+copies))
	}
}
