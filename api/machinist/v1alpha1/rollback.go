package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Rollback is a node's report of a config that it has undone. RollbackAnnotation
// holds it as JSON.
//
// +kubebuilder:object:generate=false
type Rollback struct {
	// ID tells this rollback from any other.
	ID string `json:"id"`
	// Config is the rendered config that was undone.
	Config string `json:"config"`
	// Reason says why.
	Reason string `json:"reason"`
	// Time is when, by the node's clock.
	Time metav1.Time `json:"time"`
	// Journal has the relevant lines of the host's journal, at most 4 KiB of them.
	Journal []string `json:"journal,omitempty"`
}
