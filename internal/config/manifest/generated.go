package manifest

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/config/validate"
)

// withGenerated adds to configs those of the KubeletConfigs and
// ContainerRuntimeConfigs, and warns of the ones that select none of the pools. A
// dump's generated configs stay, unless their source is among the inputs too.
// ContainerRuntimeConfigs count only for the pools in forCRIO.
func (s *Set) withGenerated(configs []mcfgv1.MachineConfig, pools, forCRIO []mcfgv1.MachineConfigPool, v *Verdict) []mcfgv1.MachineConfig {
	sources := validate.Sources(latest(s.kubelets), latest(s.runtimes))
	configs = slices.DeleteFunc(slices.Clone(configs), func(c mcfgv1.MachineConfig) bool {
		return generate.IsGenerated(&c) &&
			slices.ContainsFunc(sources, func(source generate.Source) bool { return source.String() == c.Annotations[v1alpha1.SourceAnnotation] })
	})
	result, err := generate.Plan(sources, pools, configs)
	if err != nil {
		v.Faults = append(v.Faults, err.Error())
	}
	for _, o := range result.Outcomes {
		if len(o.Configs) == 0 && o.Valid() && o.HasSelector() {
			v.Warnings = append(v.Warnings, s.locate(o.Kind, o.Object.GetName())+
				": spec.machineConfigPoolSelector: selects no pool among the inputs, so it is left out; add its MachineConfigPool, with that pool's labels")
		}
		for _, config := range o.Configs {
			name := config.Annotations[v1alpha1.ForPoolAnnotation]
			if _, isKubelet := o.Object.(*mcfgv1.KubeletConfig); isKubelet || slices.ContainsFunc(forCRIO, func(pool mcfgv1.MachineConfigPool) bool { return pool.Name == name }) {
				configs = append(configs, config)
			} else {
				v.Warnings = append(v.Warnings, s.locate(o.Kind, o.Object.GetName())+
					": pool "+name+" is not among the inputs, so it is left out for that pool; add the MachineConfigPool to have it")
			}
		}
	}
	return configs
}

// Unplaced names the KubeletConfigs and ContainerRuntimeConfigs that differ between two
// results of Alone, and that either leaves out. A cluster may well have a pool for them.
func Unplaced(before, after Objects) []string {
	names := sets.New[string]()
	for _, o := range []Objects{before, after} {
		for _, source := range validate.Sources(o.Kubelets, o.Runtimes) {
			if source.HasSelector() && !o.hasConfigOf(source.String()) && !equality.Semantic.DeepEqual(before.specOf(source), after.specOf(source)) {
				names.Insert(source.String())
			}
		}
	}
	return sets.List(names)
}

// hasConfigOf reports whether a config has been generated from a source, given as KIND/NAME.
func (o Objects) hasConfigOf(source string) bool {
	return slices.ContainsFunc(o.Configs, func(c mcfgv1.MachineConfig) bool { return c.Annotations[v1alpha1.SourceAnnotation] == source })
}

// sourceSpec is empty for a source that does not exist.
type sourceSpec struct {
	Kubelet *mcfgv1.KubeletConfigSpec
	Runtime *mcfgv1.ContainerRuntimeConfigSpec
}

func (o Objects) specOf(source generate.Source) (spec sourceSpec) {
	if kubelet := Find(o.Kubelets, source.Object.GetName()); kubelet != nil && source.Kind == generate.KindKubelet {
		spec.Kubelet = &kubelet.Spec
	}
	if runtime := Find(o.Runtimes, source.Object.GetName()); runtime != nil && source.Kind == generate.KindRuntime {
		spec.Runtime = &runtime.Spec
	}
	return spec
}
