package render

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

// maxMessage keeps thousands of faults from filling the pool.
const maxMessage = 8000

func (p pass) setTarget(ctx context.Context, target mcfgv1.PoolConfiguration) error {
	return p.insist(ctx, func() error { return p.patchTarget(ctx, target) })
}

func (p pass) patchTarget(ctx context.Context, target mcfgv1.PoolConfiguration) error {
	previous := p.pool.Spec.Configuration
	if equality.Semantic.DeepEqual(previous, target) {
		return nil
	}
	// Some clients take equal names to mean that no node is out. On a revert in
	// mid-rollout that would be false, so the status goes first. The resource
	// version keeps a slot from being taken between this check and the spec write.
	if len(p.pool.Status.Slots) > 0 && p.pool.Status.Configuration.Name == target.Name {
		if err := p.patchStatus(ctx, "configuration", json.RawMessage("null")); err != nil {
			return err
		}
	}
	next := p.pool.DeepCopy()
	next.Spec.Configuration = target
	if err := p.client.Patch(ctx, next, client.MergeFromWithOptions(p.pool, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("setting the pool's target: %w", err)
	}
	*p.pool = *next
	if previous.Name != target.Name {
		logf.FromContext(ctx).Info("Set the pool's target", "from", previous.Name, "to", target.Name)
	}
	return nil
}

// reportWait leaves a fault standing: nothing has shown that it is mended.
func (p pass) reportWait(ctx context.Context, wait generate.Wait) error {
	return p.setConditions(ctx, func(conditions *mcfgv1.Conditions, now metav1.Time) {
		if conditions.Get(mcfgv1.PoolRenderDegraded) == nil {
			conditions.Set(mcfgv1.PoolRenderDegraded, false, "", "", now)
		}
		conditions.Set(mcfgv1.PoolRenderWaiting, true, wait.Reason, wait.Message, now)
	})
}

func (p pass) reportFault(ctx context.Context, reason string, fault error) error {
	text := message.Clip(fault.Error(), maxMessage)
	old := p.pool.Status.Conditions.Get(mcfgv1.PoolRenderDegraded)
	known := old != nil && old.Message == text

	err := p.setConditions(ctx, func(conditions *mcfgv1.Conditions, now metav1.Time) {
		conditions.Set(mcfgv1.PoolRenderDegraded, true, reason, text, now)
		conditions.Set(mcfgv1.PoolRenderWaiting, false, "", "", now)
	})
	if err == nil && !known {
		p.recorder.Eventf(p.pool, nil, corev1.EventTypeWarning, reason, "Render", "%s", message.Note(text))
		logf.FromContext(ctx).Info("Cannot render the pool", "cause", text)
	}
	return err
}

func (p pass) reportRendered(ctx context.Context) error {
	return p.setConditions(ctx, func(conditions *mcfgv1.Conditions, now metav1.Time) {
		conditions.Set(mcfgv1.PoolRenderDegraded, false, "", "", now)
		conditions.Set(mcfgv1.PoolRenderWaiting, false, "", "", now)
	})
}

func (p pass) setConditions(ctx context.Context, edit func(*mcfgv1.Conditions, metav1.Time)) error {
	return p.insist(ctx, func() error {
		conditions := slices.Clone(p.pool.Status.Conditions)
		if edit(&conditions, metav1.Now()); equality.Semantic.DeepEqual(p.pool.Status.Conditions, conditions) {
			return nil
		}
		value, err := json.Marshal(conditions)
		if err != nil {
			return err
		}
		return p.patchStatus(ctx, "conditions", value)
	})
}

// patchStatus sets one field. A patch computed from two pools would, on a pool
// with no status yet, also claim that it has no nodes.
func (p pass) patchStatus(ctx context.Context, field string, value json.RawMessage) error {
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"status":{%q:%s}}`, p.pool.ResourceVersion, field, value)
	saved := &mcfgv1.MachineConfigPool{ObjectMeta: metav1.ObjectMeta{Name: p.pool.Name}}
	if err := p.client.Status().Patch(ctx, saved, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return fmt.Errorf("writing the pool's status.%s: %w", field, err)
	}
	*p.pool = *saved
	return nil
}
