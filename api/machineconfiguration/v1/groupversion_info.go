// Package v1 holds the kinds that Machinist shares with OpenShift's Machine
// Config Operator. Their specs have that operator's fields and no others, so
// manifests and clients work with both; only their statuses say more.
//
// +kubebuilder:object:generate=true
// +groupName=machineconfiguration.openshift.io
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupName is the API group of the kinds in this package.
const GroupName = "machineconfiguration.openshift.io"

var (
	// GroupVersion is the group and version of the kinds in this package.
	GroupVersion = schema.GroupVersion{Group: GroupName, Version: "v1"}

	// SchemeBuilder registers the kinds in this package.
	SchemeBuilder = runtime.NewSchemeBuilder(addKnownTypes)

	// AddToScheme adds the kinds in this package to a scheme.
	AddToScheme = SchemeBuilder.AddToScheme
)

func addKnownTypes(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&MachineConfig{}, &MachineConfigList{},
		&MachineConfigPool{}, &MachineConfigPoolList{},
		&MachineConfigNode{}, &MachineConfigNodeList{},
		&ControllerConfig{}, &ControllerConfigList{},
		&KubeletConfig{}, &KubeletConfigList{},
		&ContainerRuntimeConfig{}, &ContainerRuntimeConfigList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
