package manifest

import (
	"slices"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/generate"
)

// withGenerated adds to configs those of the KubeletConfigs and
// ContainerRuntimeConfigs, and warns of the ones that select none of the pools. A
// dump's generated configs stay, unless their source is among the inputs too.
// ContainerRuntimeConfigs count only for the pools in forCRIO.
func (s *Set) withGenerated(configs []mcfgv1.MachineConfig, pools, forCRIO []mcfgv1.MachineConfigPool, v *Verdict) []mcfgv1.MachineConfig {
	sources := generate.Sources(latest(s.kubelets), latest(s.runtimes))
	configs = slices.DeleteFunc(slices.Clone(configs), func(c mcfgv1.MachineConfig) bool {
		return generate.IsGenerated(&c) &&
			slices.ContainsFunc(sources, func(source generate.Source) bool { return source.String() == c.Annotations[v1alpha1.SourceAnnotation] })
	})
	result, err := generate.Plan(sources, pools, configs)
	if err != nil {
		v.Faults = append(v.Faults, err.Error())
	}
	for _, o := range result.Outcomes {
		if len(o.Configs) == 0 && len(o.Report.Faults) == 0 && o.HasSelector() {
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
