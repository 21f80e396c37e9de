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
)

// nextRender is what the manager will render from a pool's present configs. The pool's status
// cannot tell, because an edit of a MachineConfig does not show there until it is rendered.
type nextRender struct {
	// One of name, wait and err is set.
	name string
	wait *generate.Wait
	err  error
	// empty says that the config asks nothing of a host.
	empty          bool
	invalidSources []string
}

func (c *Cluster) render(pool *mcfgv1.MachineConfigPool) nextRender {
	if wait, err := c.Pending(pool); wait != nil || err != nil {
		return nextRender{wait: wait, err: err}
	}
	rendered, err := c.Render(pool)
	if err != nil {
		return nextRender{err: err}
	}
	return nextRender{name: rendered.Name, empty: render.IsEmpty(rendered.Spec), invalidSources: c.InvalidSources(pool)}
}

// fingerprint changes with all that render reads, and not with a rollout's progress.
func (c *Cluster) fingerprint() string {
	parts := slices.Concat(versions(c.Configs), versions(c.Kubelets), versions(c.Runtimes), versions(c.ControllerConfigs))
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
