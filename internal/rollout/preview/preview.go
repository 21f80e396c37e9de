package preview

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/config/diff"
	"github.com/machinist-dev/machinist/internal/config/pipeline"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

// Change is a cluster's objects before and after. The generated configs of After are up to date.
type Change struct {
	Before, After pipeline.Objects
	Detail        diff.Detail
}

// previewer works a Change out.
type previewer struct {
	before, after side
	policy        change.Policy
	detail        diff.Detail
}

func (c Change) previewer() previewer {
	return previewer{sideOf(c.Before), sideOf(c.After), change.NewPolicy(c.After.Policy()), c.Detail}
}

// On returns all that the pools will do to these nodes, with what they have yet to
// do for earlier changes. It leaves Blockers to the caller.
func (c Change) On(nodes []corev1.Node) (Report, error) {
	p := c.previewer()
	members, warnings := p.assign(nodes)
	report, err := collect(poolNames(c.After), func(name string) (PoolPlan, error) {
		return p.livePool(pipeline.Find(c.After.Pools, name), members[name])
	})
	report.Warnings = append(report.Warnings, warnings...)
	return report, err
}

// Offline returns what a node of each pool would do. Where one side lacks a pool, or its
// nodeSelector may not select a node, that node is taken to be in worker there.
func (c Change) Offline() (Report, error) {
	p := c.previewer()
	return collect(poolNames(c.Before, c.After), p.offlinePool)
}

func (p previewer) offlinePool(name string) (PoolPlan, error) {
	from, errFrom := p.before.renderAlone(name)
	to, errTo := p.after.renderAlone(name)
	if err := cmp.Or(errTo, errFrom); err != nil {
		return PoolPlan{}, err
	}
	pool, err := p.newPool(name, from, to)
	if err == nil && pool.Changed {
		err = p.addGroup(&pool, from, to, []string{})
	}
	if err != nil {
		return pool, err
	}
	for _, origin := range p.origins(name) {
		var start config
		if origin != "" {
			if start, err = p.before.renderAlone(origin); err != nil {
				return pool, err
			}
		}
		pool.notef("A nodeSelector changes, so nodes may come here from %s.", cmp.Or(origin, "no pool"))
		if err := p.addGroup(&pool, start, to, []string{}); err != nil {
			return pool, err
		}
	}
	return pool, nil
}

// origins names the pools whose nodes a changed nodeSelector may bring to a pool. An empty
// name is for the nodes that had none.
func (p previewer) origins(name string) (origins []string) {
	if name != mcfgv1.WorkerPool {
		if p.reselects(name) {
			return []string{mcfgv1.WorkerPool}
		}
		return nil
	}
	for _, other := range poolNames(p.before.Objects) {
		switch {
		case !p.reselects(other):
		case other != name:
			origins = append(origins, other)
		// The manager's own selector for worker leaves no node to gain.
		case pipeline.Find(p.before.Pools, name).Spec.NodeSelector != nil:
			origins = append(origins, "")
		}
	}
	return origins
}

// reselects reports whether both sides have a pool, with different nodeSelectors.
func (p previewer) reselects(name string) bool {
	was, now := pipeline.Find(p.before.Pools, name), pipeline.Find(p.after.Pools, name)
	return was != nil && now != nil && metav1.FormatLabelSelector(was.Spec.NodeSelector) != metav1.FormatLabelSelector(now.Spec.NodeSelector)
}

// renderAlone renders for a side that is only files.
func (s side) renderAlone(name string) (config, error) {
	if pipeline.Find(s.Pools, name) == nil {
		name = mcfgv1.WorkerPool
	}
	// A cluster has a base config even if the files have none.
	s.Configs = slices.Concat(s.Configs, emptyBase(s))
	return s.render(name)
}

// emptyBase returns the base configs that a side lacks.
func emptyBase(s side) []mcfgv1.MachineConfig {
	// With nothing to generate from, nothing can fail.
	empty, _ := pipeline.Objects{}.Regenerated(nil)
	return slices.DeleteFunc(empty.Configs, func(c mcfgv1.MachineConfig) bool { return pipeline.Find(s.Configs, c.Name) != nil })
}

func poolNames(sides ...pipeline.Objects) (names []string) {
	for _, objects := range sides {
		for i := range objects.Pools {
			names = append(names, objects.Pools[i].Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func collect(names []string, preview func(name string) (PoolPlan, error)) (Report, error) {
	report := Report{Version: Version, Action: None, Pools: []PoolPlan{}, Warnings: []string{}}
	var errs []error
	for _, name := range names {
		pool, err := preview(name)
		if err != nil {
			errs = append(errs, fmt.Errorf("pool %s cannot be rendered: %w", name, err))
			continue
		}
		report.Pools = append(report.Pools, pool)
		report.Changed, report.Action = report.Changed || pool.Changed, worse(report.Action, pool.Action)
	}
	return report, errors.Join(errs...)
}

// assign returns each pool's nodes after the change, by name, and warns of those that lose theirs.
func (p previewer) assign(nodes []corev1.Node) (members map[string][]member, warnings []string) {
	members = map[string][]member{}
	var strays, contested []string
	for i := range nodes {
		switch node, at := &nodes[i], p.after.resolver.Select(&nodes[i]); {
		case at.Pool != "":
			members[at.Pool] = append(members[at.Pool], memberOf(node))
		case len(at.Rivals) > 0:
			contested = append(contested, node.Name+" ("+message.List(at.Rivals, ", ")+")")
		case p.before.resolver.Select(node).Pool != "":
			strays = append(strays, node.Name)
		}
	}
	for _, list := range members {
		slices.SortFunc(list, func(a, b member) int { return cmp.Compare(a.Name, b.Name) })
	}
	if len(contested) > 0 {
		warnings = append(warnings, "left alone, because several pools would select them: "+message.List(contested, ", "))
	}
	if len(strays) > 0 {
		warnings = append(warnings, "left as they are, because no pool would select them any more: "+message.List(strays, ", "))
	}
	return members, warnings
}

func (p previewer) livePool(object *mcfgv1.MachineConfigPool, members []member) (PoolPlan, error) {
	was := cmp.Or(pipeline.Find(p.before.Pools, object.Name), pipeline.Find(p.before.Pools, mcfgv1.WorkerPool), &mcfgv1.MachineConfigPool{})
	from := p.before.stored(was.Spec.Configuration.Name)
	to, fault := p.after.render(object.Name)
	if fault != nil {
		// A fault that the change has no part in must not keep the other pools from being planned.
		if !sameInputs(p.before, p.after, object.Name) {
			return PoolPlan{}, fault
		}
		to = from
	}
	pool, err := p.newPool(object.Name, from, to)
	if err != nil {
		return pool, err
	}
	if fault != nil {
		pool.notef("It cannot be rendered, with or without this change, and keeps its target: %v", fault)
	}

	starts := map[string][]string{}
	for _, m := range members {
		if m.managed() && m.start() != to.name && to.name != "" {
			starts[m.start()] = append(starts[m.start()], m.Name)
		}
	}
	for _, start := range slices.Sorted(maps.Keys(starts)) {
		if err := p.addGroup(&pool, p.before.stored(start), to, starts[start]); err != nil {
			return pool, err
		}
	}
	if pool.Changed {
		p.schedule(&pool, object, members, to)
	}
	return pool, nil
}

func (p previewer) newPool(name string, from, to config) (PoolPlan, error) {
	pool := PoolPlan{
		Name: name, From: from.name, To: to.name, Changed: from.name != to.name, Action: None,
		Groups: []Group{}, Waves: []int{}, Notes: []string{},
	}
	var err error
	pool.Diff, err = p.diff(from, to)
	return pool, err
}

func (p previewer) diff(from, to config) ([]diff.Entry, error) {
	if from.lost || to.lost || from.name == to.name {
		return []diff.Entry{}, nil
	}
	return diff.Of(from.spec, to.spec, p.detail)
}

func (p previewer) addGroup(pool *PoolPlan, from, to config, nodes []string) error {
	causes := p.causes(from, to)
	actions := causes.Actions()
	group := Group{
		From: from.name, Nodes: nodes, Action: actionOf(actions), Steps: []string{}, ForcedBy: []string{}, Diff: []diff.Entry{},
	}
	for _, action := range actions {
		if action.Type == change.Reboot {
			group.Steps = slices.Insert(group.Steps, 0, change.Action{Type: change.Drain}.String())
		}
		group.Steps = append(group.Steps, action.String())
	}
	for _, cause := range causes {
		if group.Action != None && actionOf(cause.Actions) == group.Action {
			group.ForcedBy = append(group.ForcedBy, cause.Change)
		}
	}
	var err error
	if from.name != pool.From {
		group.Diff, err = p.diff(from, to)
	}
	pool.Groups = append(pool.Groups, group)
	pool.Changed, pool.Action = true, worse(pool.Action, group.Action)
	return err
}

// causes takes the worst where there is no telling.
func (p previewer) causes(from, to config) change.Causes {
	if !from.lost && !to.lost {
		if causes, err := change.Explain(from.spec, to.spec, p.policy); err == nil {
			return causes
		}
	}
	return change.Causes{{Change: "a config that is gone or cannot be read", Actions: change.Actions{{Type: change.Reboot}}}}
}

func (pool *PoolPlan) notef(format string, args ...any) {
	pool.Notes = append(pool.Notes, fmt.Sprintf(format, args...))
}
