package manifest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/baseconfig"
	"github.com/machinist-dev/machinist/internal/merge"
	"github.com/machinist-dev/machinist/internal/message"
)

// Rendered is a pool's config, as a cluster with the same inputs would render it.
type Rendered struct {
	merge.Rendered
	// Warnings say what among the inputs has no effect, or another one in a cluster.
	Warnings []string
}

// Render merges the configs that a pool selects. It refuses inputs of which the
// pool selects none, so that a slip cannot pass for an order to remove everything.
func (s *Set) Render(pool string) (Rendered, error) {
	selector, err := s.selector(pool)
	if err != nil {
		return Rendered{}, err
	}
	configs, err := s.withBase()
	if err != nil {
		return Rendered{}, err
	}
	var (
		result   Rendered
		selected []mcfgv1.MachineConfig
		others   []string
	)
	for _, config := range configs {
		if merge.IsInput(selector, &config) {
			selected = append(selected, config)
		} else if !baseconfig.IsBase(config.Name) {
			others = append(others, fmt.Sprintf("%s (role %q)", config.Name, config.Labels[mcfgv1.RoleLabel]))
		}
	}
	if !slices.ContainsFunc(selected, func(c mcfgv1.MachineConfig) bool { return !baseconfig.IsBase(c.Name) || !merge.IsEmpty(c.Spec) }) {
		return Rendered{}, s.nothingSelected(pool, selector, others)
	}
	if result.Rendered, err = merge.Render(pool, selected); err != nil {
		return Rendered{}, s.blame(pool, err)
	}

	if len(others) > 0 {
		result.Warnings = append(result.Warnings, fmt.Sprintf("pool %s does not select %s", pool, message.List(others, ", ")))
	}
	if len(s.Skipped) > 0 {
		result.Warnings = append(result.Warnings, "skipped "+message.List(s.Skipped, ", "))
	}
	for _, config := range selected {
		if isHandMadeBase(config) {
			result.Warnings = append(result.Warnings, s.locate(kindConfig, config.Name)+": a cluster would replace it with its own base config; rename it")
		}
	}
	return result, nil
}

// selector returns that of the pool among the inputs, or else the usual one for its name.
func (s *Set) selector(name string) (labels.Selector, error) {
	var names []string
	for _, pool := range s.Pools {
		if names = append(names, pool.Name); pool.Name != name {
			continue
		}
		selector, err := merge.Selector(&pool)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.locate(kindPool, name), err)
		}
		return selector, nil
	}
	roles := []string{name}
	if name != mcfgv1.MasterPool && name != mcfgv1.WorkerPool {
		roles = append(roles, mcfgv1.WorkerPool)
		if len(names) > 0 && !slices.ContainsFunc(s.Configs, func(c mcfgv1.MachineConfig) bool { return c.Labels[mcfgv1.RoleLabel] == name }) {
			return nil, fmt.Errorf("the inputs have no pool or role %q; their pools are %s", name, message.List(names, ", "))
		}
	}
	selector, err := metav1.LabelSelectorAsSelector(&metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: mcfgv1.RoleLabel, Operator: metav1.LabelSelectorOpIn, Values: roles},
	}})
	if err != nil {
		return nil, fmt.Errorf("pool %q is not among the inputs, and its name is not a valid role: %w", name, err)
	}
	return selector, nil
}

// withBase returns the configs, with those that the ControllerConfig generates.
func (s *Set) withBase() ([]mcfgv1.MachineConfig, error) {
	if s.ControllerConfig == nil {
		return s.Configs, nil
	}
	if i := slices.IndexFunc(s.Configs, isHandMadeBase); i >= 0 {
		return nil, fmt.Errorf("%s: metadata.name: belongs to the config that the ControllerConfig generates; rename it, or leave one of them out",
			s.locate(kindConfig, s.Configs[i].Name))
	}
	var base []mcfgv1.MachineConfig
	secret, err := s.pullSecret(s.ControllerConfig.Spec.PullSecret)
	if err == nil {
		base, err = baseconfig.Generate(s.ControllerConfig, secret)
	}
	if err != nil {
		at := s.locate(kindControllerConfig, s.ControllerConfig.Name) + ": "
		return nil, errors.New(at + strings.ReplaceAll(err.Error(), "\n", "\n"+at))
	}
	own := slices.DeleteFunc(slices.Clone(s.Configs), func(c mcfgv1.MachineConfig) bool { return baseconfig.IsBase(c.Name) })
	return slices.Concat(base, own), nil
}

func isHandMadeBase(config mcfgv1.MachineConfig) bool {
	return baseconfig.IsBase(config.Name) && !metav1.HasAnnotation(config.ObjectMeta, v1alpha1.GeneratedFromAnnotation)
}

// pullSecret finds the Secret that ref names, as the API server would store it.
// Where either gives no namespace, any will do.
func (s *Set) pullSecret(ref *corev1.ObjectReference) (*corev1.Secret, error) {
	if ref == nil || ref.Name == "" {
		return nil, nil
	}
	matches := slices.DeleteFunc(slices.Clone(s.pullSecrets), func(secret corev1.Secret) bool {
		return secret.Name != ref.Name || (secret.Namespace != ref.Namespace && secret.Namespace != "" && ref.Namespace != "")
	})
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
	faults, ok := errors.AsType[merge.Faults](err)
	if !ok {
		return fmt.Errorf("%s: %w", s.locate(kindPool, pool), err)
	}
	errs := make([]error, len(faults))
	for i, fault := range faults {
		errs[i] = fmt.Errorf("%s: %s", s.locate(kindConfig, fault.Config), fault.Fault)
	}
	return errors.Join(errs...)
}
