package manifest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/config/render"
	"github.com/machinist-dev/machinist/internal/config/validate"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

// Rendered is a pool's config, as a cluster with the same inputs would render it.
type Rendered struct {
	render.Rendered
	// Warnings say what among the inputs has no effect, or another one in a cluster.
	Warnings []string
}

// Render merges the configs that a pool selects. It refuses inputs of which the
// pool selects none, so that a slip cannot pass for an order to remove everything.
// As in a cluster, the faults of what belongs to other pools do not matter.
func (s *Set) Render(name string) (Rendered, error) {
	pool, err := s.pool(name)
	if err != nil {
		return Rendered{}, err
	}
	selector, selectorErr := render.Selector(&pool)
	if selectorErr != nil {
		selector = labels.Nothing()
	}
	verdict := s.judgeFor(name, selector)
	if err := verdict.Err(); err != nil {
		return Rendered{}, err
	} else if selectorErr != nil {
		return Rendered{}, fmt.Errorf("pool %q is not among the inputs, and its name is not a valid role: %w", name, selectorErr)
	}
	configs, err := s.withBase()
	if err != nil {
		return Rendered{}, err
	}
	// Every node has a kubelet. Few have CRI-O, so its settings are not for a pool that is only assumed.
	given := latest(s.Pools)
	if configs = s.withGenerated(configs, withUsualPool(slices.Clone(given), name), given, &verdict); len(verdict.Faults) > 0 {
		return Rendered{}, verdict.Err()
	}
	var (
		selected []mcfgv1.MachineConfig
		others   []string
	)
	for _, config := range configs {
		if generate.IsInput(name, selector, &config) {
			selected = append(selected, config)
		} else if !generate.IsBase(config.Name) {
			others = append(others, describeRole(config))
		}
	}
	if !slices.ContainsFunc(selected, func(c mcfgv1.MachineConfig) bool { return !generate.IsBase(c.Name) || !render.IsEmpty(c.Spec) }) {
		return Rendered{Warnings: verdict.Warnings}, s.nothingSelected(name, selector, others)
	}
	rendered, err := render.Render(name, selected)
	if err != nil {
		return Rendered{}, s.blame(name, err)
	}

	s.addJoint(&verdict, validate.Together(selected, []mcfgv1.MachineConfigPool{pool}))
	if s.isUnknownRole(name) {
		verdict.Warnings = append(verdict.Warnings, fmt.Sprintf("the inputs have no pool or role %q, so this is the config of worker", name))
	}
	if len(others) > 0 {
		verdict.Warnings = append(verdict.Warnings, fmt.Sprintf("pool %s does not select %s", name, message.List(others, ", ")))
	}
	s.warnSkipped(&verdict)
	return Rendered{rendered, verdict.Warnings}, nil
}

// judgeFor judges the objects that bear on one pool.
func (s *Set) judgeFor(pool string, selector labels.Selector) Verdict {
	selected := map[string]bool{}
	for _, config := range s.Configs {
		selected[config.Name] = render.IsInput(selector, &config) || selected[config.Name]
	}
	var v Verdict
	for _, o := range s.objects {
		switch {
		case o.kind == kindConfig && !selected[o.name]:
		case (o.kind == kindPool || o.kind == kindRolloutPolicy) && o.name != pool:
		default:
			if v.add(o.String(), o.judge()); o.replaces != nil {
				v.Faults = append(v.Faults, o.repeat()+"; rename one, or leave it out")
			}
		}
	}
	return v
}

func describeRole(config mcfgv1.MachineConfig) string {
	if role, ok := config.Labels[mcfgv1.RoleLabel]; ok {
		return fmt.Sprintf("%s (role %q)", config.Name, role)
	}
	return config.Name + " (no role label)"
}

// isUnknownRole reports whether a name is of no usual pool, and appears nowhere in the inputs.
func (s *Set) isUnknownRole(name string) bool {
	return name != mcfgv1.MasterPool && name != mcfgv1.WorkerPool && s.byName[identity{kindPool, name}] == nil &&
		!slices.ContainsFunc(s.Configs, func(c mcfgv1.MachineConfig) bool { return c.Labels[mcfgv1.RoleLabel] == name })
}

// pool returns the one among the inputs, or else the usual one for its name.
func (s *Set) pool(name string) (mcfgv1.MachineConfigPool, error) {
	var names []string
	for _, pool := range s.Pools {
		if names = append(names, pool.Name); pool.Name == name {
			return pool, nil
		}
	}
	if len(names) > 0 && s.isUnknownRole(name) {
		return mcfgv1.MachineConfigPool{}, fmt.Errorf("the inputs have no pool or role %q; their pools are %s", name, message.List(names, ", "))
	}
	return usualPool(name), nil
}

// withBase returns the configs, with those that the ControllerConfig generates.
func (s *Set) withBase() ([]mcfgv1.MachineConfig, error) {
	if s.ControllerConfig == nil {
		return s.Configs, nil
	}
	if i := slices.IndexFunc(s.Configs, func(c mcfgv1.MachineConfig) bool { return generate.IsHandMade(&c) }); i >= 0 {
		return nil, fmt.Errorf("%s: metadata.name: belongs to the config that the ControllerConfig generates; rename it, or leave one of them out",
			s.locate(kindConfig, s.Configs[i].Name))
	}
	var base []mcfgv1.MachineConfig
	secret, err := s.pullSecret(s.ControllerConfig.Spec.PullSecret)
	if err == nil {
		base, err = generate.BaseConfigs(s.ControllerConfig, secret)
	}
	if err != nil {
		at := s.locate(kindControllerConfig, s.ControllerConfig.Name) + ": "
		return nil, errors.New(at + strings.ReplaceAll(err.Error(), "\n", "\n"+at))
	}
	own := slices.DeleteFunc(slices.Clone(s.Configs), func(c mcfgv1.MachineConfig) bool { return generate.IsBase(c.Name) })
	return slices.Concat(base, own), nil
}

// secretsNamed takes any namespace to match where either side gives none.
func (s *Set) secretsNamed(ref *corev1.ObjectReference) []corev1.Secret {
	return slices.DeleteFunc(slices.Clone(s.pullSecrets), func(secret corev1.Secret) bool {
		return ref == nil || secret.Name != ref.Name || (secret.Namespace != ref.Namespace && secret.Namespace != "" && ref.Namespace != "")
	})
}

// pullSecret finds the Secret that ref names, as the API server would store it.
func (s *Set) pullSecret(ref *corev1.ObjectReference) (*corev1.Secret, error) {
	if ref == nil || ref.Name == "" {
		return nil, nil
	}
	matches := s.secretsNamed(ref)
	if len(matches) != 1 {
		return nil, fmt.Errorf("spec.pullSecret: the inputs must hold one Secret %q of type %s, in the namespace given here, and they hold %d",
			ref.Name, corev1.SecretTypeDockerConfigJson, len(matches))
	}
	secret := &matches[0]
	if data, ok := secret.StringData[corev1.DockerConfigJsonKey]; ok {
		secret.Data = map[string][]byte{corev1.DockerConfigJsonKey: []byte(data)}
	}
	return secret, nil
}

func (s *Set) nothingSelected(pool string, selector labels.Selector, others []string) error {
	have := "the inputs hold none"
	if len(others) > 0 {
		have = "the inputs hold " + message.List(others, ", ")
	} else if len(s.Skipped) > 0 {
		have += ", only " + message.List(s.Skipped, ", ")
	}
	return fmt.Errorf("%s: its selector, %s, selects no MachineConfig; %s", s.locate(kindPool, pool), selector, have)
}

// blame adds the file to each fault of a merge.
func (s *Set) blame(pool string, err error) error {
	faults, ok := errors.AsType[render.Faults](err)
	if !ok {
		return fmt.Errorf("%s: %w", s.locate(kindPool, pool), err)
	}
	errs := make([]error, len(faults))
	for i, fault := range faults {
		errs[i] = fmt.Errorf("%s: %s", s.locate(kindConfig, fault.Config), fault.Fault)
	}
	return errors.Join(errs...)
}
