package manifest

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/config/validate"
)

// Objects are those of a cluster that decide what its nodes get, and at what cost.
// They may be a cache's: nothing changes them or their lists in place.
type Objects struct {
	Configs           []mcfgv1.MachineConfig
	Pools             []mcfgv1.MachineConfigPool
	Kubelets          []mcfgv1.KubeletConfig
	Runtimes          []mcfgv1.ContainerRuntimeConfig
	ControllerConfigs []mcfgv1.ControllerConfig
	Configurations    []operatorv1.MachineConfiguration
	RolloutPolicies   []v1alpha1.RolloutPolicy
}

// Named is a pointer to an object of type T.
type Named[T any] interface {
	*T
	metav1.Object
}

// Find returns the object of that name, or nil.
func Find[T any, P Named[T]](objects []T, name string) *T {
	for i := range objects {
		if P(&objects[i]).GetName() == name {
			return &objects[i]
		}
	}
	return nil
}

// With returns a new list that has object, in place of any other of its name.
func With[T any, P Named[T]](objects []T, object P) []T {
	return append(without[T, P](objects, object.GetName()), *object)
}

func without[T any, P Named[T]](objects []T, name string) []T {
	return slices.DeleteFunc(slices.Clone(objects), func(o T) bool { return P(&o).GetName() == name })
}

// ControllerConfig returns the one that counts, or the empty one that the manager would create.
func (o Objects) ControllerConfig() *mcfgv1.ControllerConfig {
	if cc := Find(o.ControllerConfigs, mcfgv1.ControllerConfigName); cc != nil {
		return cc
	}
	return &mcfgv1.ControllerConfig{ObjectMeta: metav1.ObjectMeta{Name: mcfgv1.ControllerConfigName}}
}

// Policy returns the cluster's own disruption policy, which may be empty.
func (o Objects) Policy() operatorv1.NodeDisruptionPolicy {
	if configuration := Find(o.Configurations, operatorv1.MachineConfigurationName); configuration != nil {
		return configuration.Spec.NodeDisruptionPolicy
	}
	return operatorv1.NodeDisruptionPolicy{}
}

// Regenerated returns the objects once the manager has brought the base and the
// generated configs up to date. pullSecret counts only if the ControllerConfig names one.
func (o Objects) Regenerated(pullSecret *corev1.Secret) (Objects, error) {
	cc := o.ControllerConfig()
	if !namesSecret(cc.Spec.PullSecret) {
		pullSecret = nil
	}
	base, err := generate.BaseConfigs(cc, pullSecret)
	if err != nil {
		return o, fmt.Errorf("%s: %w", identity{kindControllerConfig, cc.Name}, err)
	}
	result, err := generate.Plan(validate.Sources(o.Kubelets, o.Runtimes), o.Pools, o.Configs)
	if err != nil {
		return o, err
	}
	own := slices.DeleteFunc(slices.Clone(o.Configs), func(c mcfgv1.MachineConfig) bool {
		return generate.IsBase(c.Name) || generate.IsGenerated(&c)
	})
	o.Configs = slices.Concat(base, result.Configs(), own)
	return o, nil
}

func namesSecret(ref *corev1.ObjectReference) bool { return ref != nil && ref.Name != "" }

// Alone returns the objects of a cluster that has only the inputs, and the usual
// pools for their roles.
func (s *Set) Alone() (Objects, Verdict) {
	v := s.Validate()
	if len(v.Faults) > 0 {
		return Objects{}, v
	}
	set := *s
	// Few keep that Secret beside their manifests, and all else can be compared without it.
	if cc := s.ControllerConfig; cc != nil && namesSecret(cc.Spec.PullSecret) && len(s.secretsNamed(cc.Spec.PullSecret)) == 0 {
		set.ControllerConfig = cc.DeepCopy()
		set.ControllerConfig.Spec.PullSecret = nil
		v.add(s.locate(kindControllerConfig, cc.Name), validate.Report{Warnings: []validate.Finding{{
			Path: "spec.pullSecret", Cause: "its Secret is not among the inputs and is left out, so the rendered names are not a cluster's",
		}}})
	}
	configs, err := set.withBase()
	if err != nil {
		v.Faults = append(v.Faults, err.Error())
	}
	var o Objects
	o.Configs, o.Pools = s.withPools(latest(configs), &Verdict{}) // Validate has said what there is to say.
	o.Kubelets, o.Runtimes = latest(s.kubelets), latest(s.runtimes)
	if s.Configuration != nil {
		o.Configurations = With(o.Configurations, s.Configuration)
	}
	return o, v
}
