package preview

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/config/diff"
	"github.com/machinist-dev/machinist/internal/config/pipeline"
)

// Change is a cluster's objects before and after. The generated configs of After are up to date.
type Change struct {
	Before, After pipeline.Objects
	Detail        diff.Detail
}

// Offline returns what a node of each pool would do. If one side lacks a pool, or its
// nodeSelector may not select a node, it assumes that the node is in worker on that side.
func (c Change) Offline() (Report, error) {
	return collect(poolNames(c.Before, c.After), c.offlinePool)
}

func (c Change) offlinePool(name string) (PoolPlan, error) {
	from, errFrom := renderOffline(c.Before, name)
	to, errTo := renderOffline(c.After, name)
	if err := cmp.Or(errTo, errFrom); err != nil {
		return PoolPlan{}, err
	}
	pool, err := c.newPool(name, from, to)
	if pool.Changed {
		err = cmp.Or(err, c.addGroup(&pool, from, to, []string{}))
	}
	for _, origin := range c.origins(name) {
		if from = (config{}); origin != "" {
			from, errFrom = renderOffline(c.Before, origin)
		}
		pool.notef("A nodeSelector changes, so nodes may come here from %s.", cmp.Or(origin, "no pool"))
		err = cmp.Or(err, errFrom, c.addGroup(&pool, from, to, []string{}))
	}
	return pool, err
}

// origins names the pools whose nodes a changed nodeSelector may bring to a pool. An empty
// name is for the nodes that had none.
func (c Change) origins(name string) (origins []string) {
	for _, other := range poolNames(c.Before) {
		switch {
		case !c.selectorChanges(other):
		case name != mcfgv1.WorkerPool && other == name:
			origins = append(origins, mcfgv1.WorkerPool)
		case name != mcfgv1.WorkerPool:
		case other != name:
			origins = append(origins, other)
		// The manager's own selector for worker leaves no node to gain.
		case pipeline.Find(c.Before.Pools, name).Spec.NodeSelector != nil:
			origins = append(origins, "")
		}
	}
	return origins
}

// selectorChanges reports whether both sides have a pool, with different nodeSelectors.
func (c Change) selectorChanges(name string) bool {
	before, after := pipeline.Find(c.Before.Pools, name), pipeline.Find(c.After.Pools, name)
	return before != nil && after != nil && metav1.FormatLabelSelector(before.Spec.NodeSelector) != metav1.FormatLabelSelector(after.Spec.NodeSelector)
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

func collect(names []string, plan func(name string) (PoolPlan, error)) (Report, error) {
	report := Report{Version: Version, Action: None, Pools: []PoolPlan{}, Warnings: []string{}}
	var errs []error
	for _, name := range names {
		pool, err := plan(name)
		if err != nil {
			errs = append(errs, fmt.Errorf("pool %s cannot be rendered: %w", name, err))
			continue
		}
		report.Pools = append(report.Pools, pool)
		report.Changed, report.Action = report.Changed || pool.Changed, worse(report.Action, pool.Action)
	}
	return report, errors.Join(errs...)
}

func (c Change) newPool(name string, from, to config) (PoolPlan, error) {
	pool := PoolPlan{
		Name: name, From: from.name, To: to.name, Changed: from.name != to.name, Action: None,
		Groups: []Group{}, Waves: []int{}, Notes: []string{},
	}
	var err error
	pool.Diff, err = c.diff(from, to)
	return pool, err
}

func (c Change) diff(from, to config) ([]diff.Entry, error) {
	if from.unknown || to.unknown || from.name == to.name {
		return []diff.Entry{}, nil
	}
	return diff.Of(from.spec, to.spec, c.Detail)
}

func (c Change) addGroup(pool *PoolPlan, from, to config, nodes []string) error {
	causes := c.causes(from, to)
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
		group.Diff, err = c.diff(from, to)
	}
	pool.Groups = append(pool.Groups, group)
	pool.Changed, pool.Action = true, worse(pool.Action, group.Action)
	return err
}

func (plan *PoolPlan) notef(format string, args ...any) {
	plan.Notes = append(plan.Notes, fmt.Sprintf(format, args...))
}
