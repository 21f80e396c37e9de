package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RolloutPolicy holds Machinist's own settings for the MachineConfigPool of the
// same name. A pool without one has the defaults.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:printcolumn:name="Drift",type=string,JSONPath=`.spec.drift.action`,description="What is done about drift, where no path has a rule."
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type RolloutPolicy struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata. The name is the pool's.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec holds the settings.
	// +optional
	Spec RolloutPolicySpec `json:"spec"`
}

// RolloutPolicySpec holds a pool's settings.
type RolloutPolicySpec struct {
	// drift says what to do when something that Machinist manages on a node is
	// changed, removed or re-owned. By default that is reported.
	// +optional
	Drift DriftPolicy `json:"drift,omitzero"`
}

// DriftPolicy says what to do about drift.
type DriftPolicy struct {
	// action holds for every path that has no rule. The default is Report.
	// +optional
	Action DriftAction `json:"action,omitempty"`

	// paths are rules for single files and directories. The longest match wins.
	// +optional
	// +listType=map
	// +listMapKey=path
	// +kubebuilder:validation:MaxItems=100
	Paths []DriftRule `json:"paths,omitempty"`
}

// DriftRule says what to do about drift at or below a path.
type DriftRule struct {
	// path is a file or a directory. It is absolute, and takes no wildcards.
	// +required
	// +kubebuilder:validation:MaxLength=4095
	// +kubebuilder:validation:Pattern=`^/`
	Path string `json:"path"`

	// action is Report, Repair or Ignore.
	// +required
	Action DriftAction `json:"action"`
}

// DriftAction is Report, which makes the node Degraded until it matches again;
// Repair, which puts it right at the cost that the node disruption policy
// gives; or Ignore, which leaves it until the config wants something new there.
//
// +kubebuilder:validation:Enum=Report;Repair;Ignore
type DriftAction string

// The kinds of DriftAction.
const (
	DriftReport DriftAction = "Report"
	DriftRepair DriftAction = "Repair"
	DriftIgnore DriftAction = "Ignore"
)

// RolloutPolicyList is a list of RolloutPolicies.
//
// +kubebuilder:object:root=true
type RolloutPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []RolloutPolicy `json:"items"`
}
