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
	"github.com/machinist-dev/machinist/internal/baseconfig"
	"github.com/machinist-dev/machinist/internal/message"
)

// maxMessage keeps thousands of faults from filling the pool.
const maxMessage = 8000

func (p pass) setTarget(ctx context.Context, target mcfgv1.PoolConfiguration) error {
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
	patch := client.MergeFromWithOptions(p.pool.DeepCopy(), client.MergeFromWithOptimisticLock{})
	p.pool.Spec.Configuration = target
	if err := p.client.Patch(ctx, p.pool, patch); err != nil {
		return fmt.Errorf("setting the pool's target: %w", err)
	}
	if previous.Name != target.Name {
		logf.FromContext(ctx).Info("Set the pool's target", "from", previous.Name, "to", target.Name)
	}
	return nil
}

// reportWait leaves a fault standing: nothing has shown that it is mended.
func (p pass) reportWait(ctx context.Context, wait baseconfig.Wait) error {
	conditions, now := slices.Clone(p.pool.Status.Conditions), metav1.Now()
	if conditions.Get(mcfgv1.PoolRenderDegraded) == nil {
		conditions.Set(mcfgv1.PoolRenderDegraded, false, "", "", now)
	}
	conditions.Set(mcfgv1.PoolRenderWaiting, true, wait.Reason, wait.Message, now)
	_, err := p.setConditions(ctx, conditions)
	return err
}

func (p pass) reportFault(ctx context.Context, reason string, fault error) error {
	conditions, now := slices.Clone(p.pool.Status.Conditions), metav1.Now()
	text := message.Clip(fault.Error(), maxMessage)
	old := p.pool.Status.Conditions.Get(mcfgv1.PoolRenderDegraded)
	known := old != nil && old.Message == text

	conditions.Set(mcfgv1.PoolRenderDegraded, true, reason, text, now)
	conditions.Set(mcfgv1.PoolRenderWaiting, false, "", "", now)
	written, err := p.setConditions(ctx, conditions)
	if written && !known {
		p.recorder.Eventf(p.pool, nil, corev1.EventTypeWarning, reason, "Render", "%s", message.Note(text))
		logf.FromContext(ctx).Info("Cannot render the pool", "cause", text)
	}
	return err
}

func (p pass) reportRendered(ctx context.Context) error {
	conditions, now := slices.Clone(p.pool.Status.Conditions), metav1.Now()
	conditions.Set(mcfgv1.PoolRenderDegraded, false, "", "", now)
	conditions.Set(mcfgv1.PoolRenderWaiting, false, "", "", now)
	_, err := p.setConditions(ctx, conditions)
	return err
}

func (p pass) setConditions(ctx context.Context, conditions mcfgv1.Conditions) (written bool, _ error) {
	if equality.Semantic.DeepEqual(p.pool.Status.Conditions, conditions) {
		return false, nil
	}
	value, err := json.Marshal(conditions)
	if err == nil {
		err = p.patchStatus(ctx, "conditions", value)
	}
	return err == nil, err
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
