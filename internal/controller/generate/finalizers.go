package generate

import (
	"context"
	"regexp"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=kubeletconfigs;containerruntimeconfigs,verbs=patch

// openShiftFinalizer is the name of a generated config, which OpenShift puts on its source.
var openShiftFinalizer = regexp.MustCompile(`^99-.+-generated-(kubelet|containerruntime)(-[0-9]+)?$`)

// dropFinalizers takes OpenShift's off an object that comes from a dump. It does not
// wait for a deletion: at an uninstall, the manager is gone by then.
func (r *reconciler) dropFinalizers(ctx context.Context, source client.Object) error {
	if !slices.ContainsFunc(source.GetFinalizers(), openShiftFinalizer.MatchString) {
		return nil
	}
	before, _ := source.DeepCopyObject().(client.Object)
	source.SetFinalizers(slices.DeleteFunc(source.GetFinalizers(), openShiftFinalizer.MatchString))
	return client.IgnoreNotFound(r.client.Patch(ctx, source, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})))
}
