package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
	"github.com/machinist-dev/machinist/internal/config/render"
	"github.com/machinist-dev/machinist/internal/config/validate"
)

type reviewer struct {
	cached, live client.Reader
}

// Handle refuses only on a verdict. An error or a panic would be a refusal too if
// left to controller-runtime: the failure policy covers only calls that fail.
func (r *reviewer) Handle(ctx context.Context, req admission.Request) (response admission.Response) {
	defer func() {
		if cause := recover(); cause != nil {
			logf.FromContext(ctx).Error(fmt.Errorf("%v", cause), "Panicked over a request", "stack", string(debug.Stack()))
			response = respond(req, unchecked(errors.New("the webhook panicked; see the manager's log")))
		}
	}()
	return respond(req, r.warnOfReboots(ctx, req, r.review(ctx, req)))
}

// review has a case for each kind that config/webhook sends.
func (r *reviewer) review(ctx context.Context, req admission.Request) validate.Report {
	switch req.Kind.Kind {
	case "MachineConfig":
		return r.reviewConfig(ctx, req)
	case "MachineConfigPool":
		return review(req, poolSpec, validate.Pool)
	case "KubeletConfig":
		return review(req, func(c *mcfgv1.KubeletConfig) mcfgv1.KubeletConfigSpec { return c.Spec }, validate.KubeletConfig)
	case "ContainerRuntimeConfig":
		return review(req, func(c *mcfgv1.ContainerRuntimeConfig) mcfgv1.ContainerRuntimeConfigSpec { return c.Spec }, validate.ContainerRuntimeConfig)
	case "ControllerConfig":
		return review(req, func(c *mcfgv1.ControllerConfig) mcfgv1.ControllerConfigSpec { return c.Spec }, validate.ControllerConfig)
	case "MachineConfiguration":
		return review(req, func(c *operatorv1.MachineConfiguration) operatorv1.MachineConfigurationSpec { return c.Spec }, validate.MachineConfiguration)
	case "RolloutPolicy":
		return review(req, func(p *machinistv1.RolloutPolicy) machinistv1.RolloutPolicySpec { return p.Spec }, validate.RolloutPolicy)
	default:
		return validate.Report{}
	}
}

// poolSpec leaves out what stops and steers a rollout, which may always change.
func poolSpec(pool *mcfgv1.MachineConfigPool) mcfgv1.MachineConfigPoolSpec {
	spec := pool.Spec
	spec.Paused, spec.Configuration = false, mcfgv1.PoolConfiguration{}
	return spec
}

func configSpec(config *mcfgv1.MachineConfig) mcfgv1.MachineConfigSpec { return config.Spec }

func (r *reviewer) reviewConfig(ctx context.Context, req admission.Request) validate.Report {
	before, after, err := decode[mcfgv1.MachineConfig](req)
	switch {
	case err != nil:
		return unchecked(err)
	case after == nil:
		return r.reviewDeletion(ctx, before)
	}
	if pool, rendered := render.PoolOf(after.Name); rendered {
		return reviewRendered(pool, before, after)
	}
	return judge(before, after, configSpec, func(config *mcfgv1.MachineConfig) validate.Report {
		alone, among := validate.MachineConfig(config), r.among(ctx, config)
		return validate.Report{Faults: slices.Concat(alone.Faults, among.Faults), Warnings: slices.Concat(alone.Warnings, among.Warnings)}
	})
}

// among reads pools from the API server, since one apply often brings a pool and
// its configs. Configs are large, so the cache serves for all but a refusal.
func (r *reviewer) among(ctx context.Context, config *mcfgv1.MachineConfig) (report validate.Report) {
	var pools mcfgv1.MachineConfigPoolList
	if err := r.live.List(ctx, &pools); err != nil {
		return unchecked(fmt.Errorf("listing pools: %w", err))
	}
	for _, reader := range []client.Reader{r.cached, r.live} {
		var others mcfgv1.MachineConfigList
		if err := reader.List(ctx, &others, client.UnsafeDisableDeepCopy); err != nil {
			return unchecked(fmt.Errorf("listing MachineConfigs: %w", err))
		}
		if report = validate.Among(config, others.Items, pools.Items); len(report.Faults) == 0 {
			break
		}
	}
	return report
}

type object[T any] interface {
	*T
	metav1.Object
}

// review is the verdict on a kind whose objects are judged by themselves.
func review[T, Spec any, P object[T]](req admission.Request, spec func(P) Spec, check func(P) validate.Report) validate.Report {
	before, after, err := decode[T](req)
	if err != nil {
		return unchecked(err)
	}
	return judge[T](P(before), P(after), spec, check)
}

// judge refuses only the faults that a change of the spec brings in, and warns of
// the others. An object that was stored unchecked can thus be mended step by
// step, relabelled, and rid of its finalizers.
func judge[T, Spec any, P object[T]](before, after P, spec func(P) Spec, check func(P) validate.Report) validate.Report {
	if after == nil {
		return validate.Report{}
	}
	if before == nil {
		return check(after)
	}
	sameSpec := equality.Semantic.DeepEqual(spec(before), spec(after))
	if sameSpec && maps.Equal(before.GetLabels(), after.GetLabels()) {
		return validate.Report{}
	}
	found := check(after)
	if !sameSpec && len(found.Faults) > 0 && addsFault(check(before).Faults, found.Faults) {
		return found
	}
	return validate.Report{Warnings: slices.Concat(found.Faults, found.Warnings)}
}

var listIndex = regexp.MustCompile(`\[[0-9]+\]`)

// addsFault counts faults by kind, since removing one entry of a list renumbers the rest.
func addsFault(before, after []validate.Finding) bool {
	spare := map[string]int{}
	kind := func(f validate.Finding) string { return listIndex.ReplaceAllString(f.Path+": "+f.Cause, "[]") }
	for _, f := range before {
		spare[kind(f)]++
	}
	return slices.ContainsFunc(after, func(f validate.Finding) bool {
		spare[kind(f)]--
		return spare[kind(f)] < 0
	})
}

// decode gives no before for a creation, and no after for a deletion.
func decode[T any](req admission.Request) (before, after *T, err error) {
	if req.Operation != admissionv1.Create {
		before = new(T)
		err = json.Unmarshal(req.OldObject.Raw, before)
	}
	if req.Operation != admissionv1.Delete {
		after = new(T)
		err = errors.Join(err, json.Unmarshal(req.Object.Raw, after))
	}
	return before, after, err
}

const notChecked = "was not fully checked: "

func unchecked(cause error) validate.Report {
	return validate.Report{Warnings: []validate.Finding{{Cause: notChecked + cause.Error()}}}
}

func isUnchecked(f validate.Finding) bool { return strings.HasPrefix(f.Cause, notChecked) }
