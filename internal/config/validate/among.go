package validate

import (
	"errors"
	"maps"
	"slices"
	"strconv"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/render"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

// Among judges a config beside a cluster's others, of which it replaces the one
// of its name. It does not repeat what MachineConfig finds.
//
// It never stands in the way of a repair: others that are at fault are left out,
// and a pool that cannot be rendered as it is now is only warned of.
func Among(config *mcfgv1.MachineConfig, others []mcfgv1.MachineConfig, pools []mcfgv1.MachineConfigPool) Report {
	var r Report
	pools = slices.DeleteFunc(slices.Clone(pools), func(pool mcfgv1.MachineConfigPool) bool { return !selects(&pool, config) })
	if len(pools) == 0 {
		return Unselected(config)
	}
	own, faults := render.Check(config)
	if len(faults) > 0 {
		return r
	}
	sound, seen := soundInputs(others, pools), map[clash]bool{}
	for _, pool := range pools {
		before := inputsOf(&pool, sound)
		all := append(slices.DeleteFunc(slices.Clone(before), func(in render.Input) bool { return in.Name == own.Name }), own)
		for _, o := range overlaps(all) {
			if slices.ContainsFunc(o.setters, func(in render.Input) bool { return in.Name == own.Name }) {
				r.warnOverlap(pool.Name, o, own, seen)
			}
		}
		if _, err := render.Merge(pool.Name, all); err != nil {
			add := r.Errors.Addf
			if _, already := render.Merge(pool.Name, before); already != nil && len(before) > 0 {
				add = r.Warnings.Addf
			}
			for _, f := range mergeFaults(err) {
				if f.Config == config.Name {
					add(f.Path, "%s (pool %s)", f.Cause, pool.Name)
				} else {
					add("spec", "pool %s cannot be rendered: %s", pool.Name, f)
				}
			}
		}
	}
	return r
}

// Unselected is the verdict on a config that no pool selects.
func Unselected(config *mcfgv1.MachineConfig) Report {
	var r Report
	role, labelled := config.Labels[mcfgv1.RoleLabel]
	switch _, rendered := render.PoolOf(config.Name); {
	case rendered:
	case labelled:
		r.Warnings.Addf("metadata.labels", "no pool selects this config, so it has no effect; check the role %q, or add a pool for it", role)
	default:
		r.Warnings.Addf("metadata.labels", "no pool selects this config, so it has no effect; set %s to a role such as worker", mcfgv1.RoleLabel)
	}
	return r
}

// MergeReports is the verdict on what objects do to one another, by their names.
type MergeReports struct {
	Configs, Pools map[string]Report
}

// Merges judges configs as the pools would merge them, with one merge to a
// pool. It leaves out the configs and pools that are at fault by themselves.
func Merges(configs []mcfgv1.MachineConfig, pools []mcfgv1.MachineConfigPool) MergeReports {
	joint := MergeReports{Configs: map[string]Report{}, Pools: map[string]Report{}}
	sound, seen := soundInputs(configs, pools), map[clash]bool{}
	for _, pool := range pools {
		inputs := inputsOf(&pool, sound)
		if len(inputs) == 0 || render.CheckPoolName(pool.Name) != nil {
			continue
		}
		for _, o := range overlaps(inputs) {
			for _, loser := range o.setters[:len(o.setters)-1] {
				r := joint.Configs[loser.Name]
				r.warnOverlap(pool.Name, o, loser, seen)
				joint.Configs[loser.Name] = r
			}
		}
		_, err := render.Merge(pool.Name, inputs)
		for _, f := range mergeFaults(err) {
			reports, name := joint.Configs, f.Config
			if name == "" {
				reports, name = joint.Pools, pool.Name
			}
			if r := reports[name]; !slices.Contains(r.Errors, f.Error) {
				r.Errors = append(r.Errors, f.Error)
				reports[name] = r
			}
		}
	}
	return joint
}

// mergeFaults gives a fault of the pool as a whole as one that names no config.
func mergeFaults(err error) render.ConfigErrors {
	faults, ok := errors.AsType[render.ConfigErrors](err)
	if !ok && err != nil {
		return render.ConfigErrors{{Error: Finding{Cause: err.Error()}}}
	}
	return faults
}

func selects(pool *mcfgv1.MachineConfigPool, config *mcfgv1.MachineConfig) bool {
	selector, err := render.Selector(pool)
	return err == nil && render.IsInput(pool.Name, selector, config)
}

// soundInputs reads only the configs that one of the pools selects.
func soundInputs(configs []mcfgv1.MachineConfig, pools []mcfgv1.MachineConfigPool) []render.Input {
	var sound []render.Input
	for i := range configs {
		if !slices.ContainsFunc(pools, func(pool mcfgv1.MachineConfigPool) bool { return selects(&pool, &configs[i]) }) {
			continue
		}
		if in, faults := render.Check(&configs[i]); len(faults) == 0 {
			sound = append(sound, in)
		}
	}
	return sound
}

func inputsOf(pool *mcfgv1.MachineConfigPool, all []render.Input) []render.Input {
	selector, err := render.Selector(pool)
	return slices.DeleteFunc(slices.Clone(all), func(in render.Input) bool { return err != nil || !render.IsInput(pool.Name, selector, in) })
}

// overlap is a path that several inputs set. The last of them wins.
type overlap struct {
	path    string
	setters []render.Input
}

func overlaps(inputs []render.Input) []overlap {
	setters := map[string][]render.Input{}
	for _, in := range render.InOrder(inputs) {
		for path := range in.Paths {
			setters[path] = append(setters[path], in)
		}
	}
	var found []overlap
	for _, path := range slices.Sorted(maps.Keys(setters)) {
		if len(setters[path]) > 1 {
			found = append(found, overlap{path, setters[path]})
		}
	}
	return found
}

// clash keeps the pools that inherit from worker from repeating its overlaps.
type clash struct{ config, path, winner string }

func (r *Report) warnOverlap(pool string, o overlap, in render.Input, seen map[clash]bool) {
	last := len(o.setters) - 1
	c := clash{in.Name, o.path, o.setters[last].Name}
	if seen[c] {
		return
	}
	if seen[c] = true; c.winner != in.Name {
		r.Warnings.Addf(in.Paths[o.path], "%q is also set by MachineConfig %q, which wins in pool %s", o.path, c.winner, pool)
		return
	}
	var losers []string
	for _, loser := range o.setters[:last] {
		losers = append(losers, strconv.Quote(loser.Name))
	}
	r.Warnings.Addf(in.Paths[o.path], "%q is also set by MachineConfig %s; this one, %q, wins in pool %s", o.path, message.List(losers, ", "), in.Name, pool)
}
