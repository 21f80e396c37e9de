package status

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/config/render"
	"github.com/machinist-dev/machinist/internal/config/validate"
)

// nextRender is what the manager will make of a pool's configs as they are now. A pool's
// status cannot tell: an edit of a MachineConfig leaves no trace there until it is rendered.
type nextRender struct {
	// One of name, wait and fault is set.
	name  string
	wait  *generate.Wait
	fault error
	// ignored are the faults of sources that are meant for the pool. The manager
	// renders without their last edit, which is thus never going to arrive.
	ignored []string
}

// render takes the render controller's steps, in its order.
func (c *Cluster) render(pool *mcfgv1.MachineConfigPool) nextRender {
	selector, err := render.Selector(pool)
	if err != nil {
		return nextRender{fault: err}
	}
	if wait := generate.BaseGate(c.ControllerConfig, c.Configs); wait != nil {
		return nextRender{wait: wait}
	}
	generated, err := generate.Plan(validate.Sources(c.Kubelets, c.Runtimes), c.Pools, c.Configs)
	if err != nil {
		return nextRender{fault: err}
	}
	if wait := generated.Gate(pool.Name, selector, c.Configs); wait != nil {
		return nextRender{wait: wait}
	}
	rendered, err := render.Render(pool.Name, inputsOf(pool, selector, c.Configs))
	if err != nil {
		return nextRender{fault: err}
	}
	result := nextRender{name: rendered.Name}
	for _, outcome := range generated.Outcomes {
		if err := outcome.Invalid; err != nil && (outcome.Selects(pool) || len(inputsOf(pool, selector, outcome.Configs)) > 0) {
			result.ignored = append(result.ignored, fmt.Sprintf("%s: %v", outcome.Source, err))
		}
	}
	return result
}

func inputsOf(pool *mcfgv1.MachineConfigPool, selector labels.Selector, configs []mcfgv1.MachineConfig) []mcfgv1.MachineConfig {
	return slices.DeleteFunc(slices.Clone(configs), func(config mcfgv1.MachineConfig) bool {
		return !render.IsInput(pool.Name, selector, &config)
	})
}

// fingerprint changes with all that render reads, and not with a rollout's progress.
func (c *Cluster) fingerprint() string {
	parts := slices.Concat(versions(c.Configs), versions(c.Kubelets), versions(c.Runtimes))
	if cc := c.ControllerConfig; cc != nil {
		parts = append(parts, string(cc.UID)+"/"+cc.ResourceVersion)
	}
	for _, pool := range c.Pools {
		parts = append(parts, fmt.Sprint(pool.UID, "/", pool.Generation, "/", labels.Set(pool.Labels)))
	}
	slices.Sort(parts)
	return strings.Join(parts, " ")
}

func versions[T any, P interface {
	*T
	metav1.Object
}](objects []T) []string {
	all := make([]string, len(objects))
	for i := range objects {
		all[i] = string(P(&objects[i]).GetUID()) + "/" + P(&objects[i]).GetResourceVersion()
	}
	return all
}
