package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// RebootRequiredRequester is the requester of the reboots that Machinist asks for
// by itself. Unlike other requests, they wait for a pause to end and a window to open.
const RebootRequiredRequester = GroupName + "/reboot-required"

// NodeMaintenance asks for a node to be drained or rebooted, within the
// maxUnavailable that it shares with the pool's updates. Deleting it uncordons the node.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:metadata:labels="app.kubernetes.io/name=machinist"
// +kubebuilder:selectablefield:JSONPath=`.spec.nodeName`
// +kubebuilder:printcolumn:name="Node",type=string,JSONPath=`.spec.nodeName`,description="The node to drain or reboot."
// +kubebuilder:printcolumn:name="Action",type=string,JSONPath=`.spec.action`,description="Drain or Reboot."
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`,description="How far the request is."
// +kubebuilder:printcolumn:name="Requester",type=string,JSONPath=`.spec.requester`,description="Who made the request."
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,description="What the request waits for."
type NodeMaintenance struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec describes the request. Only its reason can be changed.
	// +required
	Spec NodeMaintenanceSpec `json:"spec"`

	// status says how far the request is, and what it waits for.
	// +optional
	Status NodeMaintenanceStatus `json:"status,omitzero"`
}

// NodeMaintenanceSpec describes the request.
//
// +kubebuilder:validation:XValidation:rule="(has(self.holdPool) && self.holdPool) == (has(oldSelf.holdPool) && oldSelf.holdPool)",fieldPath=".holdPool",message="cannot be changed; delete the request and make another"
// +kubebuilder:validation:XValidation:rule="(has(self.requester) ? self.requester : \"\") == (has(oldSelf.requester) ? oldSelf.requester : \"\")",fieldPath=".requester",message="cannot be changed; delete the request and make another"
type NodeMaintenanceSpec struct {
	// nodeName is the name of the Node.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')",message="must be the name of a Node, as kubectl get nodes prints it"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed; delete the request and make another"
	NodeName string `json:"nodeName"`

	// action is Drain, which drains the node and holds it for the requester until
	// the request is deleted; or Reboot, which drains, reboots and uncordons it.
	// +required
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed; delete the request and make another"
	Action MaintenanceAction `json:"action"`

	// requester names the operator or person who asks, for others to read.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Requester string `json:"requester,omitempty"`

	// reason says why, for others to read.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Reason string `json:"reason,omitempty"`

	// holdPool makes the request wait until no other work is in progress in the node's
	// pool. It then keeps other work in that pool from starting until it ends.
	// +optional
	HoldPool bool `json:"holdPool,omitempty"`
}

// MaintenanceAction is what a NodeMaintenance asks for.
//
// +kubebuilder:validation:Enum=Drain;Reboot
type MaintenanceAction string

// The kinds of MaintenanceAction.
const (
	MaintenanceDrain  MaintenanceAction = "Drain"
	MaintenanceReboot MaintenanceAction = "Reboot"
)

// NodeMaintenanceStatus says how far a request is.
type NodeMaintenanceStatus struct {
	// phase goes Pending, Draining, Ready; for a Reboot it goes on to Rebooting and
	// Completed. A phase that passes quickly may not be shown.
	// +optional
	Phase MaintenancePhase `json:"phase,omitempty"`

	// pool is the MachineConfigPool whose budget the request uses or waits for.
	// +optional
	Pool string `json:"pool,omitempty"`

	// ticket orders requests that were made within the same second.
	// +optional
	Ticket int64 `json:"ticket,omitempty"`

	// conditions are Admitted, Ready and, for a Reboot, Completed. The message of
	// Ready says what the request waits for.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// MaintenancePhase says how far a NodeMaintenance is.
//
// +kubebuilder:validation:Enum=Pending;Draining;Ready;Rebooting;Completed
type MaintenancePhase string

const (
	// MaintenancePending means that the request waits for its turn.
	MaintenancePending MaintenancePhase = "Pending"
	// MaintenanceDraining means that the node has a slot, and is not drained yet.
	MaintenanceDraining MaintenancePhase = "Draining"
	// MaintenanceReady means that the node is drained. For a Drain, the requester may now use it.
	MaintenanceReady MaintenancePhase = "Ready"
	// MaintenanceRebooting means that the node reboots, or is not healthy yet.
	MaintenanceRebooting MaintenancePhase = "Rebooting"
	// MaintenanceCompleted means that the reboot has finished. The request holds no slot,
	// and never runs again.
	MaintenanceCompleted MaintenancePhase = "Completed"
)

// The conditions of a NodeMaintenance.
const (
	// MaintenanceConditionAdmitted is True once the request has a slot in its pool's status.
	MaintenanceConditionAdmitted = "Admitted"
	// MaintenanceConditionReady is True from the phase Ready on.
	MaintenanceConditionReady = "Ready"
	// MaintenanceConditionCompleted is True in the phase Completed.
	MaintenanceConditionCompleted = "Completed"
)

// NodeMaintenanceList is a list of NodeMaintenances.
//
// +kubebuilder:object:root=true
type NodeMaintenanceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []NodeMaintenance `json:"items"`
}
