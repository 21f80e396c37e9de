package generate

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/config/generate/crio"
	"github.com/machinist-dev/machinist/internal/config/pipeline"
	"github.com/machinist-dev/machinist/internal/config/poolspec"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

const maxMessage = 4000

// report saves a source's status if it changed. The resource version keeps it from
// being attached to a newer spec.
func (r *reconciler) report(ctx context.Context, outcome generate.Outcome, failure error, idleNodes census) error {
	status, now := outcome.Status, metav1.Now()
	before := status.DeepCopy()
	status.ObservedGeneration = outcome.Object.GetGeneration()

	accepted, reason, text := verdict(outcome, failure)
	text = message.Clip(text, maxMessage)
	status.Conditions.Set(mcfgv1.SourceAccepted, accepted, reason, text, now)
	if outcome.Kind == generate.KindRuntime {
		idle, err := idleNodes(outcome.Configs)
		if err != nil {
			return err
		}
		effective, reason, text := effect(len(outcome.Configs) > 0, idle)
		status.Conditions.Set(mcfgv1.SourceEffective, effective, reason, text, now)
	}
	// OpenShift's clients read the last condition alone.
	last, other := mcfgv1.SourceSuccess, mcfgv1.SourceFailure
	if !accepted {
		last, other = other, last
	}
	status.Conditions = slices.DeleteFunc(status.Conditions, func(c mcfgv1.Condition) bool { return c.Type == other })
	status.Conditions.Set(last, true, reason, text, now)

	if equality.Semantic.DeepEqual(before, status) {
		return nil
	}
	return client.IgnoreNotFound(r.client.Status().Update(ctx, outcome.Object))
}

func verdict(outcome generate.Outcome, failure error) (accepted bool, reason, text string) {
	var names []string
	for i := range outcome.Configs {
		names = append(names, outcome.Configs[i].Name)
	}
	configs := message.List(names, ", ")
	// Its text varies, and each new status would start a pass ahead of the backoff.
	if _, unanswered := errors.AsType[*url.Error](failure); unanswered {
		failure = errors.New("the API server did not answer")
	}
	switch invalid := outcome.Invalid; {
	case invalid != nil && len(names) > 0:
		return false, "InvalidSpec", fmt.Sprintf("%v. The last valid form stays in force, as %s.", invalid, configs)
	case invalid != nil:
		return false, "InvalidSpec", invalid.Error() + "."
	case failure != nil:
		return false, "APIError", fmt.Sprintf("Retrying: %v.", failure)
	case len(names) == 0:
		return false, "NoPoolSelected", "spec.machineConfigPoolSelector selects no pool. Every pool has the label " + mcfgv1.PoolNameLabelPrefix + "<its name>."
	}
	sentences := []string{"Generated " + configs + "."}
	for _, warning := range outcome.Warnings {
		sentences = append(sentences, warning+".")
	}
	return true, "Generated", strings.Join(sentences, " ")
}

func effect(generated bool, idle []string) (effective bool, reason, text string) {
	switch {
	case !generated:
		return false, "NotGenerated", "It applies to no pool."
	case len(idle) > 0:
		return false, "OtherRuntime", "It has no effect on nodes that do not run CRI-O: " + message.List(idle, ", ") + "."
	default:
		return true, "NoOtherRuntime", ""
	}
}

// census returns the nodes that get one of the configs, and do not run CRI-O.
type census func(configs []mcfgv1.MachineConfig) ([]string, error)

// census goes through the nodes at most once, and only if it is asked.
func (r *reconciler) census(ctx context.Context, pools []mcfgv1.MachineConfigPool) census {
	byPool := sync.OnceValues(func() (map[string][]string, error) {
		var nodes corev1.NodeList
		err := r.client.List(ctx, &nodes, client.UnsafeDisableDeepCopy)
		resolver, idle := poolspec.NewResolver(pools), map[string][]string{}
		for i := range nodes.Items {
			node := &nodes.Items[i]
			if runtime := node.Status.NodeInfo.ContainerRuntimeVersion; runtime != "" && !crio.Configures(runtime) {
				name, _, _ := strings.Cut(runtime, ":")
				pool := resolver.Assign(node).Pool
				idle[pool] = append(idle[pool], fmt.Sprintf("%s (%s)", node.Name, message.Clip(message.Plain(name), 32)))
			}
		}
		return idle, err
	})
	return func(configs []mcfgv1.MachineConfig) (names []string, err error) {
		idle, err := byPool()
		for i := range pools {
			if inputs, _ := (pipeline.Objects{Configs: configs}).Inputs(&pools[i]); len(inputs) > 0 {
				names = append(names, idle[pools[i].Name]...)
			}
		}
		return names, err
	}
}
