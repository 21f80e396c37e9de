// Package pipeline is the one way from the user's objects to a pool's rendered config.
// The render controller, the webhook and every command use it, so they cannot disagree.
//
// A new kind needs a field in Objects, an entry in Kinds, and a step in Objects.Inputs.
package pipeline

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
)

// Objects are those that decide what a cluster's nodes get, and at what cost.
// The lists may belong to a cache, so nothing changes them in place.
type Objects struct {
	Configs           []mcfgv1.MachineConfig
	Pools             []mcfgv1.MachineConfigPool
	Kubelets          []mcfgv1.KubeletConfig
	Runtimes          []mcfgv1.ContainerRuntimeConfig
	ControllerConfigs []mcfgv1.ControllerConfig
	Configurations    []operatorv1.MachineConfiguration
	RolloutPolicies   []v1alpha1.RolloutPolicy
}

// ControllerConfig returns the only one that is read, or nil.
func (o Objects) ControllerConfig() *mcfgv1.ControllerConfig {
	return Find(o.ControllerConfigs, mcfgv1.ControllerConfigName)
}

// BaseSource returns the ControllerConfig, or else the empty one of a new installation.
func (o Objects) BaseSource() *mcfgv1.ControllerConfig {
	return cmp.Or(o.ControllerConfig(), &mcfgv1.ControllerConfig{ObjectMeta: metav1.ObjectMeta{Name: mcfgv1.ControllerConfigName}})
}

// Policy returns the cluster's own disruption policy, which may be empty.
func (o Objects) Policy() operatorv1.NodeDisruptionPolicy {
	if configuration := Find(o.Configurations, operatorv1.MachineConfigurationName); configuration != nil {
		return configuration.Spec.NodeDisruptionPolicy
	}
	return operatorv1.NodeDisruptionPolicy{}
}

// pointer is a pointer to an object of type T.
type pointer[T any] interface {
	*T
	Object
}

// Find returns the object of that name, or nil.
func Find[T any, P pointer[T]](objects []T, name string) *T {
	for i := range objects {
		if P(&objects[i]).GetName() == name {
			return &objects[i]
		}
	}
	return nil
}

// With returns a new list that has object, in place of any other of its name.
func With[T any, P pointer[T]](objects []T, object P) []T {
	return append(without[T, P](objects, object.GetName()), *object)
}

func without[T any, P pointer[T]](objects []T, name string) []T {
	return slices.DeleteFunc(slices.Clone(objects), func(o T) bool { return P(&o).GetName() == name })
}
