package drain

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
)

// timing has the times of one drain. All come from the Node and its policy, and so outlast a manager.
type timing struct {
	// cordoned is later than started if someone has uncordoned the node in between.
	// Traffic and pods may have come then, so the delay and the evictions start over.
	started, cordoned, evictFrom time.Time
	// detachingSince is zero until a wait for volumes has been recorded.
	detachingSince time.Time
	// timesOut is when drainTimeout gives the node back, or zero.
	timesOut time.Time
}

// timingOf takes a node that is cordoned, or is about to be.
func timingOf(node *corev1.Node, p policy, now time.Time) timing {
	// A garbled time reads as none, and is written anew.
	read := func(key string, otherwise time.Time) time.Time {
		if t, err := time.Parse(time.RFC3339, node.Annotations[key]); err == nil {
			return t
		}
		return otherwise
	}
	now = now.UTC().Truncate(time.Second)
	s := timing{started: read(machinistv1.DrainStartedAnnotation, now), cordoned: now}
	if node.Spec.Unschedulable {
		s.cordoned = read(machinistv1.DrainResumedAnnotation, s.started)
		s.detachingSince = read(machinistv1.DrainDetachingAnnotation, time.Time{})
	}
	s.evictFrom = s.cordoned
	if p.delay > 0 {
		// Times are recorded in whole seconds, rounded down.
		s.evictFrom = s.cordoned.Add(p.delay + time.Second)
	}
	if p.timeout > 0 {
		s.timesOut = s.started.Add(p.timeout)
	}
	return s
}

// record goes with the cordon.
func (s timing) record(node *corev1.Node) {
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, machinistv1.DrainStartedAnnotation, s.started.Format(time.RFC3339))
	if s.cordoned.After(s.started) {
		node.Annotations[machinistv1.DrainResumedAnnotation] = s.cordoned.Format(time.RFC3339)
	}
}
