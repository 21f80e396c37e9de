// Package generate keeps the MachineConfigs of the ControllerConfig, KubeletConfigs and
// ContainerRuntimeConfigs in step with them, and writes their status.
package generate

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/config/pipeline"
)

type reconciler struct {
	client client.Client
	// live serves the sources and the pools. An old source would be written over a
	// newer form, which may be the last valid one.
	live    client.Reader
	version string
}

// Reconcile makes one pass over all sources: there are few, and they share their configs' names.
func (r *reconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	var (
		configs  mcfgv1.MachineConfigList
		kubelets mcfgv1.KubeletConfigList
		runtimes mcfgv1.ContainerRuntimeConfigList
		pools    mcfgv1.MachineConfigPoolList
	)
	// The configs come first, so that none of them is newer than its source.
	if err := errors.Join(
		r.client.List(ctx, &configs, client.UnsafeDisableDeepCopy),
		r.live.List(ctx, &kubelets), r.live.List(ctx, &runtimes), r.live.List(ctx, &pools),
	); err != nil {
		return reconcile.Result{}, err
	}
	result, err := pipeline.Objects{Configs: configs.Items, Kubelets: kubelets.Items, Runtimes: runtimes.Items, Pools: pools.Items}.Generate()
	if err != nil {
		return reconcile.Result{}, err
	}
	existing := map[string]*mcfgv1.MachineConfig{}
	for i := range configs.Items {
		existing[configs.Items[i].Name] = &configs.Items[i]
	}
	idleNodes := r.census(ctx, pools.Items)

	var errs []error
	for _, outcome := range result.Outcomes {
		err := r.writeAll(ctx, outcome, existing)
		if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
			// The cache is behind, so the names that are left may not be free either.
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		errs = append(errs, err, r.dropFinalizers(ctx, outcome.Object), r.report(ctx, outcome, err, idleNodes))
	}
	for _, config := range result.Obsolete {
		errs = append(errs, r.delete(ctx, config.DeepCopy()))
	}
	return reconcile.Result{}, errors.Join(errs...)
}

func (r *reconciler) writeAll(ctx context.Context, outcome generate.Outcome, existing map[string]*mcfgv1.MachineConfig) error {
	if !outcome.Valid() {
		return nil
	}
	for _, want := range outcome.Configs {
		if err := r.write(ctx, want.DeepCopy(), existing[want.Name]); err != nil {
			return fmt.Errorf("writing MachineConfig %s: %w", want.Name, err)
		}
	}
	return nil
}

// write creates or restores a config. Other people's labels and annotations stay.
func (r *reconciler) write(ctx context.Context, want, have *mcfgv1.MachineConfig) error {
	want.Annotations[mcfgv1.GeneratedByControllerVersionAnnotation] = r.version
	if have == nil {
		return r.client.Create(ctx, want)
	}
	next := have.DeepCopy()
	next.OwnerReferences = want.OwnerReferences
	delete(next.Labels, mcfgv1.RoleLabel)
	next.Labels, next.Annotations = labels.Merge(next.Labels, want.Labels), labels.Merge(next.Annotations, want.Annotations)
	if !generate.SameSpec(have, want) {
		next.Spec = want.Spec
	}
	if equality.Semantic.DeepEqual(have, next) {
		return nil
	}
	if err := r.client.Update(ctx, next); err != nil {
		return err
	}
	logf.FromContext(ctx).Info("Updated a generated config", "machineConfig", want.Name)
	return nil
}

// delete does not wait for the garbage collector: until it came, no pool could be rendered.
func (r *reconciler) delete(ctx context.Context, config *mcfgv1.MachineConfig) error {
	if err := r.client.Delete(ctx, config, client.Preconditions{ResourceVersion: &config.ResourceVersion}); err != nil {
		return client.IgnoreNotFound(err)
	}
	logf.FromContext(ctx).Info("Deleted a generated config", "machineConfig", config.Name)
	return nil
}
