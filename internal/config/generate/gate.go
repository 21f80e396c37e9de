package generate

import (
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/render"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

// Gate returns nil if the generated configs among a pool's inputs are those of
// the result. It reads no status: that comes by another watch, and proves nothing.
func (r Result) Gate(pool string, selector labels.Selector, configs []mcfgv1.MachineConfig) *Wait {
	forms := func(configs []mcfgv1.MachineConfig) sets.Set[form] {
		all := sets.New[form]()
		for i := range configs {
			if config := &configs[i]; render.GeneratedFor(config) != "" && render.IsInput(pool, selector, config) {
				all.Insert(formOf(config))
			}
		}
		return all
	}
	pending := sets.New[string]()
	for f := range forms(r.Configs()).SymmetricDifference(forms(configs)) {
		pending.Insert(f.source)
	}
	if len(pending) == 0 {
		return nil
	}
	return &Wait{
		Reason:  "GeneratedConfigPending",
		Message: fmt.Sprintf("Waiting for the MachineConfigs of %s to be brought up to date.", message.List(pending.UnsortedList(), ", ")),
	}
}

// form is all of a generated config that bears on a render.
type form struct {
	origin
	role, mergeAs, digest string
}

func formOf(config *mcfgv1.MachineConfig) form {
	// A spec that cannot be read has no digest, and so equals none that was generated.
	digest, _ := render.Digest(config.Spec)
	return form{originOf(config), config.Labels[mcfgv1.RoleLabel], config.Annotations[v1alpha1.MergeAsAnnotation], digest}
}

// SameSpec reports whether two configs ask the same of a host. The API server
// reorders JSON keys, so their bytes cannot be compared.
func SameSpec(a, b *mcfgv1.MachineConfig) bool { return formOf(a).digest == formOf(b).digest }
