package generate

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/config/pipeline"
	"github.com/machinist-dev/machinist/internal/kube"
)

type sourceReconciler struct {
	client client.Client
	// live reads the sources and the pools. A stale source would overwrite a newer
	// config, which may be the last valid one.
	live    client.Reader
	version string
}

// Reconcile handles all sources at once: there are few, and their configs compete for the same names.
func (r *sourceReconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	var (
		configs  mcfgv1.MachineConfigList
		kubelets mcfgv1.KubeletConfigList
		runtimes mcfgv1.ContainerRuntimeConfigList
		pools    mcfgv1.MachineConfigPoolList
	)
	// The configs are read first, so that none of them is newer than its source.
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
	var otherRuntimes map[string][]string
	if len(runtimes.Items) > 0 {
		if otherRuntimes, err = r.nodesWithoutCRIO(ctx, pools.Items); err != nil {
			return reconcile.Result{}, err
		}
	}

	var errs []error
	for _, outcome := range result.Outcomes {
		err := r.writeAll(ctx, outcome, configs.Items)
		if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
			// The cache is behind, so the other new names may be taken too.
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		errs = append(errs, err, r.dropFinalizers(ctx, outcome.Object), r.report(ctx, outcome, err, nodesGiven(outcome.Configs, pools.Items, otherRuntimes)))
	}
	// Do not wait for the garbage collector: no pool could be rendered until then.
	for _, config := range result.Obsolete {
		err := r.client.Delete(ctx, config.DeepCopy(), client.Preconditions{ResourceVersion: &config.ResourceVersion})
		if err == nil {
			logf.FromContext(ctx).Info("Deleted a generated config", "machineConfig", config.Name)
		}
		errs = append(errs, client.IgnoreNotFound(err))
	}
	return reconcile.Result{}, errors.Join(errs...)
}

func (r *sourceReconciler) writeAll(ctx context.Context, outcome generate.Outcome, existing []mcfgv1.MachineConfig) error {
	if !outcome.Valid() {
		return nil
	}
	for _, want := range outcome.Configs {
		if err := write(ctx, r.client, want.DeepCopy(), pipeline.Find(existing, want.Name), r.version); err != nil {
			return fmt.Errorf("writing MachineConfig %s: %w", want.Name, err)
		}
	}
	return nil
}

// write creates a config if have is nil, and otherwise restores it. Other people's labels and annotations stay.
func write(ctx context.Context, c client.Writer, want, have *mcfgv1.MachineConfig, version string) error {
	want.Annotations[mcfgv1.GeneratedByControllerVersionAnnotation] = version
	if have == nil {
		return c.Create(ctx, want)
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
	if err := c.Update(ctx, next); err != nil {
		return err
	}
	logf.FromContext(ctx).Info("Updated a generated config", "machineConfig", want.Name)
	return nil
}

// openShiftFinalizer is the name of a generated config, which OpenShift puts on its source.
var openShiftFinalizer = regexp.MustCompile(`^99-.+-generated-(kubelet|containerruntime)(-[0-9]+)?$`)

// dropFinalizers removes OpenShift's finalizers from an object that comes from a dump.
// It does not wait for a deletion, because in an uninstall the manager is gone by then.
func (r *sourceReconciler) dropFinalizers(ctx context.Context, source client.Object) error {
	if !slices.ContainsFunc(source.GetFinalizers(), openShiftFinalizer.MatchString) {
		return nil
	}
	before, _ := source.DeepCopyObject().(client.Object)
	source.SetFinalizers(slices.DeleteFunc(source.GetFinalizers(), openShiftFinalizer.MatchString))
	return client.IgnoreNotFound(kube.Patch(ctx, r.client, before, source))
}
