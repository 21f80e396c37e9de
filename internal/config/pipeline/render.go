package pipeline

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/config/render"
)

// Render returns a pool's rendered config.
//
// It takes the generated MachineConfigs as they are. For objects from a cluster, ask Pending
// first. For objects that no manager has seen yet, call Regenerated first.
func (o Objects) Render(pool *mcfgv1.MachineConfigPool) (render.Rendered, error) {
	inputs, err := o.Inputs(pool)
	if err != nil {
		return render.Rendered{}, err
	}
	return render.Render(pool.Name, inputs)
}

// Inputs returns the MachineConfigs that Render merges. It fails if the pool's selector is invalid.
func (o Objects) Inputs(pool *mcfgv1.MachineConfigPool) ([]mcfgv1.MachineConfig, error) {
	selector, err := render.Selector(pool)
	if err != nil {
		return nil, err
	}
	var inputs []mcfgv1.MachineConfig
	for i := range o.Configs {
		if render.IsInput(pool.Name, selector, &o.Configs[i]) {
			inputs = append(inputs, o.Configs[i])
		}
	}
	return inputs, nil
}

// Pending says what to wait for if a pool's generated MachineConfigs do not match their
// sources yet. A render at such a time would roll out half of a change.
func (o Objects) Pending(pool *mcfgv1.MachineConfigPool) (*generate.Wait, error) {
	selector, err := render.Selector(pool)
	if err != nil {
		return nil, err
	}
	if wait := generate.BaseGate(o.ControllerConfig(), o.Configs); wait != nil {
		return wait, nil
	}
	generated, err := o.Generate()
	if err != nil {
		return nil, err
	}
	return generated.Gate(pool.Name, selector, o.Configs), nil
}

// InvalidSources describes the invalid KubeletConfigs and ContainerRuntimeConfigs that are
// meant for a pool. The pool is rendered without their last edit.
func (o Objects) InvalidSources(pool *mcfgv1.MachineConfigPool) []string {
	generated, _ := o.Generate() // Pending reports the error.
	var invalid []string
	for _, outcome := range generated.Outcomes {
		if inputs, _ := (Objects{Configs: outcome.Configs}).Inputs(pool); !outcome.Valid() && (outcome.Selects(pool) || len(inputs) > 0) {
			invalid = append(invalid, fmt.Sprintf("%s: %v", outcome.Source, outcome.Invalid))
		}
	}
	return invalid
}

// Generate returns the MachineConfigs that the KubeletConfigs and ContainerRuntimeConfigs should have.
func (o Objects) Generate() (generate.Result, error) {
	sources := generate.Sources(o.Kubelets, o.Runtimes)
	for i := range sources {
		kind, _ := KindNamed(sources[i].Kind)
		report := kind.Validate(sources[i].Object)
		sources[i].Invalid, sources[i].Warnings = report.Err(), report.Warnings
	}
	return generate.Plan(sources, o.Pools, o.Configs)
}

// Regenerated returns the objects as they will be once the manager has updated all generated
// MachineConfigs. pullSecret is used only if the ControllerConfig names one.
func (o Objects) Regenerated(pullSecret *corev1.Secret) (Objects, error) {
	o, err := o.WithBase(pullSecret)
	if err != nil {
		return o, fmt.Errorf("ControllerConfig %q: %w", mcfgv1.ControllerConfigName, err)
	}
	generated, err := o.Generate()
	if err != nil {
		return o, err
	}
	o.Configs = append(slices.DeleteFunc(o.Configs, func(c mcfgv1.MachineConfig) bool { return render.GeneratedFor(&c) != "" }), generated.Configs()...)
	return o, nil
}

// WithBase returns the objects with new base configs, which are empty if there is no ControllerConfig.
func (o Objects) WithBase(pullSecret *corev1.Secret) (Objects, error) {
	if o.PullSecretRef() == nil {
		pullSecret = nil
	}
	base, err := generate.BaseConfigs(o.BaseSource(), pullSecret)
	if err != nil {
		return o, err
	}
	o.Configs = append(base, slices.DeleteFunc(slices.Clone(o.Configs), func(c mcfgv1.MachineConfig) bool { return generate.IsBase(c.Name) })...)
	return o, nil
}

// PullSecretRef returns the Secret that the ControllerConfig names, or nil.
func (o Objects) PullSecretRef() *corev1.ObjectReference {
	if ref := o.BaseSource().Spec.PullSecret; ref != nil && ref.Name != "" {
		return ref
	}
	return nil
}
