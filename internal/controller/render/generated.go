package render

import (
	"context"
	"errors"
	"maps"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/config/validate"
)

// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=kubeletconfigs;containerruntimeconfigs,verbs=get;list;watch

// gateGenerated says what to wait for, if configs lag behind a KubeletConfig or a
// ContainerRuntimeConfig. Those are read from the API server, and after the
// configs: whatever was applied before one of the configs is then seen too.
func (p pass) gateGenerated(ctx context.Context, selector labels.Selector, configs []mcfgv1.MachineConfig) (*generate.Wait, error) {
	var (
		kubelets mcfgv1.KubeletConfigList
		runtimes mcfgv1.ContainerRuntimeConfigList
		pools    mcfgv1.MachineConfigPoolList
	)
	if err := errors.Join(p.live.List(ctx, &kubelets), p.live.List(ctx, &runtimes)); err != nil {
		return nil, err
	}
	sources := validate.Sources(kubelets.Items, runtimes.Items)
	if len(sources) > 0 {
		if err := p.live.List(ctx, &pools); err != nil {
			return nil, err
		}
	}
	result, err := generate.Plan(sources, pools.Items, configs)
	if err != nil {
		return nil, err
	}
	return result.Gate(p.pool.Name, selector, configs), nil
}

// bearsOnGenerated is true of the changes to a source or a pool that can open
// the gate with no change to any MachineConfig, by taking back what closed it.
func bearsOnGenerated(before, after client.Object) bool {
	if _, isPool := after.(*mcfgv1.MachineConfigPool); isPool {
		return !maps.Equal(before.GetLabels(), after.GetLabels())
	}
	return before.GetGeneration() != after.GetGeneration()
}
