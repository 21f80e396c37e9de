package manifest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/config/render"
	"github.com/machinist-dev/machinist/internal/config/validate"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

// Verdict is what the validator finds, each line with its file and object.
type Verdict struct {
	Faults, Warnings []string
}

// Err returns the faults, one to a line, or nil.
func (v Verdict) Err() error {
	errs := make([]error, len(v.Faults))
	for i, fault := range v.Faults {
		errs[i] = errors.New(fault)
	}
	return errors.Join(errs...)
}

func (v *Verdict) add(where string, report validate.Report) {
	for _, fault := range report.Faults {
		v.Faults = append(v.Faults, where+": "+fault.String())
	}
	for _, warning := range report.Warnings {
		v.Warnings = append(v.Warnings, where+": "+warning.String())
	}
}

// Validate judges each object by itself, and then all of them as a cluster
// would hold them after kubectl apply. It does not repeat the errors of Add.
func (s *Set) Validate() Verdict {
	var v Verdict
	for _, o := range s.objects {
		v.add(o.String(), o.judge())
		if o.replaces != nil {
			v.Warnings = append(v.Warnings, o.repeat()+"; a cluster would keep only this one")
		}
	}
	configs, err := s.withBase()
	if err != nil {
		// The ControllerConfig has been judged, and its Secret need not be at hand.
		configs = s.Configs
	}
	configs, pools := s.withPools(latest(configs), &v)
	s.addJoint(&v, validate.Together(configs, pools))
	s.warnSkipped(&v)
	return v
}

// withPools returns the pools that a cluster with these configs is taken to have, and
// the configs with those that it would generate for them.
func (s *Set) withPools(configs []mcfgv1.MachineConfig, v *Verdict) ([]mcfgv1.MachineConfig, []mcfgv1.MachineConfigPool) {
	pools, roles := latest(s.Pools), map[string]bool{}
	for _, name := range []string{mcfgv1.MasterPool, mcfgv1.WorkerPool} {
		pools = withUsualPool(pools, name)
	}
	for _, config := range configs {
		if !isSelected(&config, pools) {
			v.add(s.locate(kindConfig, config.Name), validate.Unselected(&config))
			roles[config.Labels[mcfgv1.RoleLabel]] = true
		}
	}
	// The pool of such a role may be in the cluster, or be given to render as --pool.
	delete(roles, "")
	for _, role := range slices.Sorted(maps.Keys(roles)) {
		pools = withUsualPool(pools, role)
	}
	return s.withGenerated(configs, pools, pools, v), pools
}

// isSelected takes a pool whose selector is at fault to be meant for any config.
func isSelected(config *mcfgv1.MachineConfig, pools []mcfgv1.MachineConfigPool) bool {
	return slices.ContainsFunc(pools, func(pool mcfgv1.MachineConfigPool) bool {
		selector, err := render.Selector(&pool)
		return err != nil || render.IsInput(selector, config)
	})
}

func (s *Set) addJoint(v *Verdict, joint validate.Joint) {
	for _, name := range slices.Sorted(maps.Keys(joint.Configs)) {
		v.add(s.locate(kindConfig, name), joint.Configs[name])
	}
	for _, name := range slices.Sorted(maps.Keys(joint.Pools)) {
		v.add(s.locate(kindPool, name), joint.Pools[name])
	}
}

func (s *Set) warnSkipped(v *Verdict) {
	if len(s.Skipped) > 0 {
		v.Warnings = append(v.Warnings, "skipped "+message.List(slices.Compact(slices.Sorted(slices.Values(s.Skipped))), ", "))
	}
}

func withUsualPool(pools []mcfgv1.MachineConfigPool, name string) []mcfgv1.MachineConfigPool {
	if slices.ContainsFunc(pools, func(pool mcfgv1.MachineConfigPool) bool { return pool.Name == name }) {
		return pools
	}
	return append(pools, usualPool(name))
}

// usualPool stands in for a pool that is not among the inputs.
func usualPool(name string) mcfgv1.MachineConfigPool {
	roles := []string{name}
	if name != mcfgv1.MasterPool && name != mcfgv1.WorkerPool {
		roles = append(roles, mcfgv1.WorkerPool)
	}
	pool := mcfgv1.MachineConfigPool{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if len(roles) == 1 {
		pool.Labels = generate.BuiltInLabels(name)
	}
	pool.Spec.MachineConfigSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: mcfgv1.RoleLabel, Operator: metav1.LabelSelectorOpIn, Values: roles},
	}}
	return pool
}

// latest keeps the last object of each name, and none that lacks one.
func latest[T any, P interface {
	*T
	metav1.Object
}](objects []T) []T {
	last := map[string]int{}
	for i := range objects {
		last[P(&objects[i]).GetName()] = i
	}
	var kept []T
	for i := range objects {
		if name := P(&objects[i]).GetName(); name != "" && last[name] == i {
			kept = append(kept, objects[i])
		}
	}
	return kept
}

// object is one that was read, of a kind that is not skipped.
type object struct {
	identity
	// input is the file's name, and origin the place in it.
	input, origin string
	// fields are as written, which unlike the decoded object tells unset from empty.
	fields map[string]any
	// replaces is an object of the same name in an earlier file.
	replaces *object
	// report judges the object by itself, and reported is what Add has said of it.
	report   func() validate.Report
	reported findings
}

func (o *object) String() string { return o.origin + ": " + o.identity.String() }

func (o *object) repeat() string {
	return fmt.Sprintf("%s: metadata.name: is a duplicate: %s has that name too", o, o.replaces.origin)
}

// judge leaves out what follows from a field that could not be read.
func (o *object) judge() validate.Report {
	unread := map[string]bool{}
	for _, fault := range o.reported {
		unread[fault.Path] = true
		// A selector that has lost a part may pass for an empty one.
		if parent, _, ok := strings.Cut(fault.Path, "Selector."); ok {
			unread[parent+"Selector"] = true
		}
	}
	report := o.report()
	report.Faults = slices.DeleteFunc(report.Faults, func(f validate.Finding) bool { return unread[f.Path] })
	return report
}
