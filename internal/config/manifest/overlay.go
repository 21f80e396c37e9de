package manifest

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/config/render"
	"github.com/machinist-dev/machinist/internal/config/validate"
)

// SecretReader reads a Secret from the cluster.
type SecretReader func(ref corev1.ObjectReference) (*corev1.Secret, error)

// Over returns what a cluster would hold after kubectl apply of the inputs, the
// deletions, and the manager's answer to both. It judges only what the inputs touch.
func (s *Set) Over(live Objects, deletions []string, readSecret SecretReader) (Objects, Verdict) {
	var v Verdict
	o := live
	for _, deletion := range deletions {
		if err := s.delete(&o, live, deletion); err != nil {
			v.Faults = append(v.Faults, fmt.Sprintf("--delete %s: %v", deletion, err))
		}
	}
	for _, input := range s.objects {
		if input.replaces != nil {
			v.Warnings = append(v.Warnings, input.repeat()+"; a cluster would keep only this one")
		}
		v.add(input.String(), o.apply(input))
	}
	s.warnSkipped(&v)
	if len(v.Faults) > 0 {
		return o, v
	}

	secret, err := s.pullSecretOver(live, o.ControllerConfig(), readSecret, &v)
	if err == nil {
		o, err = o.Regenerated(secret)
	}
	if err != nil {
		v.Faults = append(v.Faults, err.Error())
		return o, v
	}
	s.judgeAmong(o, &v)
	return o, v
}

// apply lays one input over the objects.
func (o *Objects) apply(input *object) validate.Report {
	switch input.kind {
	case kindConfig:
		if _, rendered := render.PoolOf(input.name); rendered {
			return validate.Report{} // It is a dump's, and no pool's input.
		}
		return applyTo(&o.Configs, input, validate.MachineConfig)
	case kindPool:
		return applyTo(&o.Pools, input, validate.Pool)
	case generate.KindKubelet:
		return applyTo(&o.Kubelets, input, validate.KubeletConfig)
	case generate.KindRuntime:
		return applyTo(&o.Runtimes, input, validate.ContainerRuntimeConfig)
	case kindControllerConfig:
		return applyTo(&o.ControllerConfigs, input, validate.ControllerConfig)
	case kindConfiguration:
		return applyTo(&o.Configurations, input, validate.MachineConfiguration)
	case kindRolloutPolicy:
		return applyTo(&o.RolloutPolicies, input, validate.RolloutPolicy)
	default:
		return validate.Report{}
	}
}

// pullSecretOver asks the cluster last, since read access seldom extends to Secrets.
func (s *Set) pullSecretOver(live Objects, cc *mcfgv1.ControllerConfig, readSecret SecretReader, v *Verdict) (*corev1.Secret, error) {
	ref, was := cc.Spec.PullSecret, live.ControllerConfig()
	wait := generate.BaseGate(Find(live.ControllerConfigs, mcfgv1.ControllerConfigName), live.Configs)
	if wait != nil && equality.Semantic.DeepEqual(was.Spec, cc.Spec) {
		v.Warnings = append(v.Warnings, "the cluster renders no pool at present: "+wait.Message)
	}
	var (
		secret *corev1.Secret
		err    error
	)
	switch {
	case !namesSecret(ref):
	case len(s.secretsNamed(ref)) > 0:
		secret, err = s.pullSecret(ref)
	case wait == nil && equality.Semantic.DeepEqual(was.Spec.PullSecret, ref):
		secret = generate.PullSecretIn(live.Configs)
	default:
		if secret, err = readSecret(*ref); err != nil {
			err = fmt.Errorf("spec.pullSecret: %w; give that Secret with -f", err)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.locate(kindControllerConfig, cc.Name), err)
	}
	return secret, nil
}

// judgeAmong warns of the inputs that would have no effect, or not all of it.
func (s *Set) judgeAmong(o Objects, v *Verdict) {
	joint := validate.Together(o.Configs, o.Pools)
	for _, input := range s.objects {
		switch config := Find(o.Configs, input.name); {
		case input.kind == generate.KindKubelet, input.kind == generate.KindRuntime:
			if !o.hasConfigOf(input.kind + "/" + input.name) {
				v.Warnings = append(v.Warnings, input.String()+": spec.machineConfigPoolSelector: selects no pool, so it has no effect")
			}
		case input.kind != kindConfig || config == nil:
		case isManagers(config):
			v.Warnings = append(v.Warnings, input.String()+": is written by the manager, which would undo an edit")
		case !isSelected(config, o.Pools):
			v.add(input.String(), validate.Unselected(config))
		default:
			v.add(input.String(), joint.Configs[input.name])
		}
	}
}

func isManagers(config *mcfgv1.MachineConfig) bool {
	_, rendered := render.PoolOf(config.Name)
	return rendered || generate.IsBase(config.Name) || generate.IsGenerated(config)
}
