// Package v1 holds MachineConfiguration, the one kind that Machinist shares
// with OpenShift's operator API.
//
// +kubebuilder:object:generate=true
// +groupName=operator.openshift.io
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	// GroupVersion is the group and version of the kind in this package.
	GroupVersion = schema.GroupVersion{Group: "operator.openshift.io", Version: "v1"}

	// SchemeBuilder registers the kind in this package.
	SchemeBuilder = runtime.NewSchemeBuilder(func(scheme *runtime.Scheme) error {
		scheme.AddKnownTypes(GroupVersion, &MachineConfiguration{}, &MachineConfigurationList{})
		metav1.AddToGroupVersion(scheme, GroupVersion)
		return nil
	})

	// AddToScheme adds the kind in this package to a scheme.
	AddToScheme = SchemeBuilder.AddToScheme
)
