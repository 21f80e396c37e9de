package webhook

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/config/manifest"
	"github.com/machinist-dev/machinist/internal/config/render"
	"github.com/machinist-dev/machinist/internal/config/validate"
	"github.com/machinist-dev/machinist/internal/kube/message"
	"github.com/machinist-dev/machinist/internal/rollout/preview"
)

// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=controllerconfigs;kubeletconfigs;containerruntimeconfigs,verbs=list
// +kubebuilder:rbac:groups=operator.openshift.io,resources=machineconfigurations,verbs=list
// +kubebuilder:rbac:groups="",resources=nodes,verbs=list;watch

// warnOfReboots puts its warning first, where no number of others can push it out.
func (r *reviewer) warnOfReboots(ctx context.Context, req admission.Request, report validate.Report) validate.Report {
	if len(report.Faults) > 0 || req.Operation == admissionv1.Delete || slices.ContainsFunc(report.Warnings, isUnchecked) {
		return report
	}
	text, err := r.forecast(ctx, req)
	if err != nil {
		// Silence would pass for a change that reboots nothing.
		report.Warnings = slices.Concat(unchecked(err).Warnings, report.Warnings)
	} else if text != "" {
		report.Warnings = slices.Insert(report.Warnings, 0, validate.Finding{Cause: text})
	}
	return report
}

// forecast has a case for each kind that can give a node another config.
func (r *reviewer) forecast(ctx context.Context, req admission.Request) (string, error) {
	switch _, rendered := render.PoolOf(req.Name); {
	case req.Kind.Kind == "MachineConfig" && !rendered:
		return forecastOf(ctx, r, req, func(o *manifest.Objects) *[]mcfgv1.MachineConfig { return &o.Configs })
	case req.Kind.Kind == "MachineConfigPool":
		return forecastOf(ctx, r, req, func(o *manifest.Objects) *[]mcfgv1.MachineConfigPool { return &o.Pools })
	case req.Kind.Kind == "KubeletConfig":
		return forecastOf(ctx, r, req, func(o *manifest.Objects) *[]mcfgv1.KubeletConfig { return &o.Kubelets })
	case req.Kind.Kind == "ContainerRuntimeConfig":
		return forecastOf(ctx, r, req, func(o *manifest.Objects) *[]mcfgv1.ContainerRuntimeConfig { return &o.Runtimes })
	case req.Kind.Kind == "ControllerConfig":
		return forecastOf(ctx, r, req, func(o *manifest.Objects) *[]mcfgv1.ControllerConfig { return &o.ControllerConfigs })
	default:
		return "", nil
	}
}

// forecastOf returns the warning for an object of the kind that list picks, if any is due.
func forecastOf[T any, P manifest.Named[T]](
	ctx context.Context, r *reviewer, req admission.Request, list func(*manifest.Objects) *[]T,
) (string, error) {
	old, object, err := decode[T](req)
	if err != nil {
		return "", err
	}
	// An edit of annotations or finalizers moves no generation, and should cost no look-ups.
	if old != nil && P(old).GetGeneration() == P(object).GetGeneration() && maps.Equal(P(old).GetLabels(), P(object).GetLabels()) {
		return "", nil
	}
	before, nodes, err := r.gather(ctx)
	if err != nil {
		return "", err
	}
	after := before
	if *list(&after) = manifest.With(*list(&before), P(object)); old != nil {
		*list(&before) = manifest.With(*list(&before), P(old)) // The cache may not have it yet.
	}

	// Another pull secret is not looked up: by default it costs nothing.
	secret := generate.PullSecretIn(before.Configs)
	if after, err = after.Regenerated(secret); err != nil {
		return "", nil //nolint:nilerr // No pool is rendered until that is mended.
	}
	if current, err := before.Regenerated(secret); err == nil {
		before = current
	}
	return describeReboots(preview.Change{Before: before, After: after}.Reboots(nodes), after.Pools), nil
}

// gather reads the small kinds from the API server, since one apply often brings a
// pool or a policy and then its configs.
func (r *reviewer) gather(ctx context.Context) (manifest.Objects, []corev1.Node, error) {
	var (
		nodes          corev1.NodeList
		configs        mcfgv1.MachineConfigList
		pools          mcfgv1.MachineConfigPoolList
		kubelets       mcfgv1.KubeletConfigList
		runtimes       mcfgv1.ContainerRuntimeConfigList
		controllers    mcfgv1.ControllerConfigList
		configurations operatorv1.MachineConfigurationList
	)
	if err := errors.Join(
		r.cached.List(ctx, &nodes, client.UnsafeDisableDeepCopy), r.cached.List(ctx, &configs, client.UnsafeDisableDeepCopy),
		r.live.List(ctx, &pools), r.live.List(ctx, &kubelets), r.live.List(ctx, &runtimes),
		r.live.List(ctx, &controllers), r.live.List(ctx, &configurations),
	); err != nil {
		return manifest.Objects{}, nil, fmt.Errorf("cannot tell whether it reboots nodes: %w", err)
	}
	return manifest.Objects{
		Configs: configs.Items, Pools: pools.Items, Kubelets: kubelets.Items, Runtimes: runtimes.Items,
		ControllerConfigs: controllers.Items, Configurations: configurations.Items,
	}, nodes.Items, nil
}

func describeReboots(counts map[string]int, pools []mcfgv1.MachineConfigPool) string {
	var (
		total int
		parts []string
	)
	for name, count := range counts {
		part := fmt.Sprintf("%d in pool %s", count, name)
		if manifest.Find(pools, name).Spec.Paused {
			part += " once it is resumed"
		}
		total, parts = total+count, append(parts, part)
	}
	noun := "nodes"
	switch total {
	case 0:
		return ""
	case 1:
		noun = "node"
	}
	return fmt.Sprintf("this change will reboot %d %s (%s)", total, noun, message.List(parts, ", "))
}
