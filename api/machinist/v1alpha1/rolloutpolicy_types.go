package v1alpha1

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// What a pool has where its RolloutPolicy is silent.
const (
	DefaultConfirmTimeout = 10 * time.Minute
	DefaultCanary         = 1
)

// RolloutPolicy holds Machinist's own settings for the MachineConfigPool of the
// same name. A pool without one has the defaults.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:printcolumn:name="Canary",type=integer,JSONPath=`.spec.canary`,description="How many nodes try a new target first."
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
	// confirmTimeout is how long a node may take to prove healthy after a change,
	// before it undoes that change by itself. Only time in which the host runs
	// counts. The default is 10m, and the least 30s.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}(h|m|s))+$') && duration(self) >= duration('30s') && duration(self) <= duration('24h')",message="must be a duration from 30s to 24h, such as 90s or 1h30m"
	ConfirmTimeout *metav1.Duration `json:"confirmTimeout,omitempty"`

	// healthChecks must all pass before a change counts as confirmed. They are
	// tried again and again until confirmTimeout.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	HealthChecks []HealthCheck `json:"healthChecks,omitempty"`

	// canary is how many nodes have to confirm a new target before the others may
	// start. The default is 1; 0 gives a new target the whole budget at once.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=500
	Canary *int32 `json:"canary,omitempty"`

	// soak is how long the canaries have to stay healthy after that. The default is 0.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]{1,5}(h|m|s))+)$') && duration(self) <= duration('720h')",message="must be a duration up to 720h, such as 90s or 1h30m"
	Soak *metav1.Duration `json:"soak,omitempty"`

	// drift says what to do when something that Machinist manages on a node is
	// changed, removed or re-owned. By default that is reported.
	// +optional
	Drift DriftPolicy `json:"drift,omitzero"`
}

// HealthCheck is one thing that holds on a healthy node.
//
// +kubebuilder:validation:XValidation:rule="[has(self.unit), has(self.command), has(self.nodeCondition)].exists_one(given, given)",message="give exactly one of unit, command and nodeCondition"
type HealthCheck struct {
	// name is what a report calls the check.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name,omitempty"`

	// unit is a systemd unit that has to be active, such as chronyd.service.
	// +optional
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:Pattern=`^[a-zA-Z0-9:_.\\-]+(@[a-zA-Z0-9:_.@\\-]+)?$`
	Unit string `json:"unit,omitempty"`

	// command is a program on the host, with its arguments, that has to exit 0
	// within 20 seconds. It runs as root, with no shell.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=4096
	// +kubebuilder:validation:XValidation:rule="size(self) == 0 || self[0].matches('^(/.+|[^/ ]+)$')",message="the first item must be a program's name or absolute path; there is no shell, so write [sh, -c, ...] for one"
	Command []string `json:"command,omitempty"`

	// nodeCondition is a condition that the Node has to have.
	// +optional
	NodeCondition *NodeConditionCheck `json:"nodeCondition,omitempty"`
}

// NodeConditionCheck names a condition of a Node and its healthy status.
type NodeConditionCheck struct {
	// type is the condition's type, such as KernelDeadlock.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=316
	Type corev1.NodeConditionType `json:"type"`

	// status is "True" or "False", in quotes. The default is "True".
	// +optional
	// +kubebuilder:validation:Enum=True;False
	Status corev1.ConditionStatus `json:"status,omitempty"`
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
