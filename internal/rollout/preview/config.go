package preview

import (
	"reflect"
	"slices"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/config/pipeline"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// config is a rendered config. With no name, it is the state of a host that has never had one.
type config struct {
	name string
	spec mcfgv1.MachineConfigSpec
	// unknown says that the contents are not known.
	unknown bool
}

// storedConfig returns what a node at that revision has.
func storedConfig(o pipeline.Objects, revision protocol.Revision) config {
	if found := pipeline.Find(o.Configs, revision.Config); found != nil && !revision.Incomplete {
		return config{name: found.Name, spec: found.Spec}
	}
	return config{name: revision.Config, unknown: revision.Config != ""}
}

// renderPool renders the pool of that name, which has to exist.
func renderPool(o pipeline.Objects, name string) (config, error) {
	rendered, err := o.Render(pipeline.Find(o.Pools, name))
	return config{name: rendered.Name, spec: rendered.Spec}, err
}

// renderOffline is renderPool for objects from files. It renders worker in place of a missing pool.
func renderOffline(o pipeline.Objects, name string) (config, error) {
	if pipeline.Find(o.Pools, name) == nil {
		name = mcfgv1.WorkerPool
	}
	// A cluster has base configs even if the files have none. Empty ones cannot fail.
	empty, _ := pipeline.Objects{}.WithBase(nil)
	missing := slices.DeleteFunc(empty.Configs, func(c mcfgv1.MachineConfig) bool { return pipeline.Find(o.Configs, c.Name) != nil })
	o.Configs = slices.Concat(o.Configs, missing)
	return renderPool(o, name)
}

// sameInputs reports whether the change certainly keeps a pool's target, without rendering it.
func (c Change) sameInputs(name string) bool {
	oldPool, newPool := pipeline.Find(c.Before.Pools, name), pipeline.Find(c.After.Pools, name)
	if oldPool == nil {
		return false
	}
	before, errBefore := c.Before.Inputs(oldPool)
	after, errAfter := c.After.Inputs(newPool)
	return (errBefore == nil) == (errAfter == nil) && len(before) == len(after) &&
		!slices.ContainsFunc(before, func(a mcfgv1.MachineConfig) bool {
			b := pipeline.Find(after, a.Name)
			return b == nil || a.Labels[mcfgv1.RoleLabel] != b.Labels[mcfgv1.RoleLabel] ||
				a.Annotations[machinistv1.MergeAsAnnotation] != b.Annotations[machinistv1.MergeAsAnnotation] ||
				// The API server reorders JSON keys, so specs with different bytes may be the same.
				(!reflect.DeepEqual(a.Spec, b.Spec) && !generate.SameSpec(&a, b))
		})
}

// causes assumes a reboot if it cannot compare the configs.
func (c Change) causes(from, to config) change.Causes {
	if !from.unknown && !to.unknown {
		if causes, err := change.Explain(from.spec, to.spec, change.NewPolicy(c.After.Policy())); err == nil {
			return causes
		}
	}
	return change.Causes{{Change: "a config that is gone or cannot be read", Actions: change.Actions{{Type: change.Reboot}}}}
}

// startOf returns what a node will have when it starts on a new target. It first finishes
// an update that has begun.
func startOf(n protocol.Node) protocol.Revision {
	if n.Begun() && n.Desired != "" {
		return n.DesiredRevision()
	}
	return n.CurrentRevision()
}
