package webhook

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/config/pipeline"
	"github.com/machinist-dev/machinist/internal/config/validate"
	"github.com/machinist-dev/machinist/internal/kube/message"
	"github.com/machinist-dev/machinist/internal/rollout/preview"
)

// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=controllerconfigs;kubeletconfigs;containerruntimeconfigs,verbs=list
// +kubebuilder:rbac:groups=operator.openshift.io,resources=machineconfigurations,verbs=list
// +kubebuilder:rbac:groups=machinist.dev,resources=rolloutpolicies,verbs=list
// +kubebuilder:rbac:groups="",resources=nodes,verbs=list;watch

// warnOfReboots puts its warning first, so that other warnings cannot crowd it out.
func (r *reviewer) warnOfReboots(ctx context.Context, kind pipeline.Kind, before, after client.Object, report validate.Report) validate.Report {
	// An edit of annotations or finalizers keeps the generation, and should cost no reads.
	unchanged := before != nil && before.GetGeneration() == after.GetGeneration() && maps.Equal(before.GetLabels(), after.GetLabels())
	// These kinds only say how a config is rolled out.
	isPolicy := kind.Kind == "RolloutPolicy" || kind.Kind == "MachineConfiguration"
	if unchanged || isPolicy || len(report.Errors) > 0 || slices.ContainsFunc(report.Warnings, isUnchecked) {
		return report
	}
	if text, err := r.forecast(ctx, kind, before, after); err != nil {
		// With no warning, the user would think that the change reboots nothing.
		report.Warnings = slices.Concat(unchecked(fmt.Errorf("cannot tell whether it reboots nodes: %w", err)).Warnings, report.Warnings)
	} else if text != "" {
		report.Warnings = slices.Insert(report.Warnings, 0, validate.Finding{Cause: text})
	}
	return report
}

// forecast describes the reboots that a change of one object causes, or returns "".
func (r *reviewer) forecast(ctx context.Context, kind pipeline.Kind, old, object client.Object) (string, error) {
	var nodes corev1.NodeList
	if err := r.cached.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return "", err
	}
	// Read the small kinds from the API server, since one apply often creates a pool or a policy and then its configs.
	read := func(list pipeline.List) error {
		if _, large := list.(*mcfgv1.MachineConfigList); large {
			return r.cached.List(ctx, list, client.UnsafeDisableDeepCopy)
		}
		return r.live.List(ctx, list)
	}
	var before pipeline.Objects
	for _, each := range pipeline.Kinds {
		if err := each.Read(&before, read); err != nil {
			return "", err
		}
	}
	after := before
	kind.Put(&after, object)
	if old != nil {
		kind.Put(&before, old) // The cache may not have it yet.
	}

	// A different pull secret is not read: by default, changing it reboots nothing.
	secret := generate.PullSecretIn(before.Configs)
	after, err := after.Regenerated(secret)
	if err != nil {
		return "", nil //nolint:nilerr // No pool is rendered until that error is fixed.
	}
	if current, err := before.Regenerated(secret); err == nil {
		before = current
	}
	return describeReboots(preview.Change{Before: before, After: after}.Reboots(nodes.Items), after.Pools), nil
}

func describeReboots(counts map[string]int, pools []mcfgv1.MachineConfigPool) string {
	var (
		total int
		parts []string
	)
	for name, count := range counts {
		part := fmt.Sprintf("%d in pool %s", count, name)
		if pipeline.Find(pools, name).Spec.Paused {
			part += " once it is resumed"
		}
		total, parts = total+count, append(parts, part)
	}
	if total == 0 {
		return ""
	}
	return fmt.Sprintf("this change will reboot %s (%s)", message.Count(total, "node"), message.List(parts, ", "))
}
