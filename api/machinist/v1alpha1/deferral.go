package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Deferral is the value of DeferredAnnotation: why a node was called back from an update.
//
// +kubebuilder:object:generate=false
type Deferral struct {
	// Config is the pool's target at the time.
	Config string `json:"config"`
	// Until is when a node whose drain timed out is tried again. It is absent
	// where the config turned out to need a drain while no window was open.
	Until metav1.Time `json:"until,omitzero"`
	// Cause says what held the drain up.
	Cause string `json:"cause,omitempty"`
}
