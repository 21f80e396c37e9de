package preview

import (
	"cmp"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/config/pipeline"
	"github.com/machinist-dev/machinist/internal/config/poolspec"
	"github.com/machinist-dev/machinist/internal/config/render"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// side is the objects before a change, or after it.
type side struct {
	pipeline.Objects
	resolver poolspec.Resolver
}

func sideOf(objects pipeline.Objects) side {
	return side{objects, poolspec.NewResolver(objects.Pools)}
}

// config is a rendered config, or with no name the state of a host that has had none.
type config struct {
	name string
	spec mcfgv1.MachineConfigSpec
	// lost says that only the name is known.
	lost bool
}

func (s side) stored(name string) config {
	if found := pipeline.Find(s.Configs, name); found != nil {
		return config{name: name, spec: found.Spec}
	}
	return config{name: name, lost: name != ""}
}

// inputs returns the configs that a pool merges, by name.
func (s side) inputs(name string) ([]mcfgv1.MachineConfig, error) {
	pool := pipeline.Find(s.Pools, name)
	if pool == nil {
		return nil, nil
	}
	selector, err := render.Selector(pool)
	if err != nil {
		return nil, err
	}
	inputs := slices.DeleteFunc(slices.Clone(s.Configs), func(c mcfgv1.MachineConfig) bool { return !render.IsInput(name, selector, &c) })
	slices.SortFunc(inputs, func(a, b mcfgv1.MachineConfig) int { return cmp.Compare(a.Name, b.Name) })
	return inputs, nil
}

func (s side) render(pool string) (config, error) {
	inputs, err := s.inputs(pool)
	if err != nil {
		return config{}, err
	}
	rendered, err := render.Render(pool, inputs)
	return config{name: rendered.Name, spec: rendered.Spec}, err
}

// sameInputs reports whether a change surely leaves a pool's target alone, without rendering it.
func sameInputs(before, after side, pool string) bool {
	was, errBefore := before.inputs(pool)
	now, errAfter := after.inputs(pool)
	return pipeline.Find(before.Pools, pool) != nil && (errBefore == nil) == (errAfter == nil) &&
		slices.EqualFunc(was, now, func(a, b mcfgv1.MachineConfig) bool {
			return a.Name == b.Name && a.Labels[mcfgv1.RoleLabel] == b.Labels[mcfgv1.RoleLabel] &&
				a.Annotations[machinistv1.MergeAsAnnotation] == b.Annotations[machinistv1.MergeAsAnnotation] &&
				// The API server reorders JSON keys, so unequal bytes prove nothing.
				(reflect.DeepEqual(a.Spec, b.Spec) || generate.SameSpec(&a, &b))
		})
}

// member is a node that a pool selects.
type member struct {
	protocol.Node
	labels map[string]string
}

func memberOf(node *corev1.Node) member { return member{protocol.Of(node), node.Labels} }

// managed reports whether a rollout would ever start the node.
func (m member) managed() bool { return !m.Excluded && m.Announced() }

// start is the config that the node will have when it turns to a new target. An update
// that has begun is finished first.
func (m member) start() string {
	if m.Begun() {
		return cmp.Or(m.Desired, m.Current)
	}
	return m.Current
}
