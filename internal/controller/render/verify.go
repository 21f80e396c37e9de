package render

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/config/poolspec"
	"github.com/machinist-dev/machinist/internal/kube/install"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

// verify says what to wait for and when to look again, unless the inputs are what their owners want.
func (p pass) verify(ctx context.Context, selector labels.Selector, configs []mcfgv1.MachineConfig) (*generate.Wait, time.Duration, error) {
	// A cache that lags may hold half of a change, or inputs older than those
	// from which a previous leader made the present target.
	if current, err := p.liveFingerprint(ctx, selector); err != nil {
		return nil, 0, err
	} else if current != p.inputs {
		return &generate.Wait{Reason: "CacheBehind", Message: "Waiting for the manager to see the latest changes to MachineConfigs."}, p.quiet, nil
	}
	crds, err := install.ReadCRDs(ctx, p.live)
	if err != nil {
		return nil, 0, err
	}
	if why := crds.Dismantled(); why != "" {
		return &generate.Wait{Reason: string(mcfgv1.NoticeUninstalling), Message: why}, p.timings.InstallPoll, nil
	}
	if wait, err := p.awaitLost(ctx, lostSources(p.pool, configs, crds)); wait != nil || err != nil {
		return wait, p.timings.InstallPoll, err
	}
	p.verified, p.crds = p.inputs, recordCRDs(crds)
	return nil, 0, nil
}

// awaitLost keeps the target as it is, if rendering without the lost configs could strip a host.
func (p pass) awaitLost(ctx context.Context, lost []string) (*generate.Wait, error) {
	if len(lost) == 0 || p.result.Name == p.pool.Spec.Configuration.Name || metav1.HasAnnotation(p.pool.ObjectMeta, v1alpha1.AllowRemovalAnnotation) {
		return nil, nil
	}
	var nodes corev1.NodeList
	if err := p.client.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	// A pool that was exported from another cluster names configs that never were here.
	if !slices.ContainsFunc(nodes.Items, func(n corev1.Node) bool { return poolspec.LastPool(&n) == p.pool.Name }) {
		return nil, nil
	}
	return &generate.Wait{Reason: mcfgv1.RenderAwaitsConfigs, Message: fmt.Sprintf(
		"The target stays as it is, because MachineConfigs were lost with their CRD, or have not been restored yet: %s. "+
			"Apply them again, or annotate this pool with %s=true to go on without them.",
		message.List(lost, ", "), v1alpha1.AllowRemovalAnnotation)}, nil
}
