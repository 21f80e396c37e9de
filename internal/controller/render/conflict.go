package render

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/render"
)

// maxTries keeps one busy pool from holding up the others.
const maxTries = 10

// retryOnConflict repeats only the write, if it lost to a change that does not affect the render.
// A busy rollout writes the pool's status faster than a whole reconcile takes, so starting
// over could delay a revert until the rollout has ended.
func (p poolRender) retryOnConflict(ctx context.Context, write func() error) error {
	for tries := 1; ; tries++ {
		outcome := write()
		if !apierrors.IsConflict(outcome) || tries == maxTries {
			return outcome
		}
		if valid, err := p.catchUp(ctx, tries == 1); err != nil {
			return err
		} else if !valid {
			return outcome
		}
	}
}

// catchUp reads the pool again, and reports whether the render is still valid.
//
// It checks the inputs the first time, because the write may have been long delayed. It checks them
// again if the spec has changed, because another leader may have set a target and taken it back.
// Otherwise it skips the check, which is slow enough to cause the next conflict.
func (p poolRender) catchUp(ctx context.Context, first bool) (valid bool, err error) {
	now := &mcfgv1.MachineConfigPool{}
	if err := p.live.Get(ctx, client.ObjectKeyFromObject(p.pool), now); err != nil || !sameForRender(p.pool, now) {
		return false, err
	}
	check := first || now.Generation != p.pool.Generation
	*p.pool = *now
	selector, invalid := render.Selector(p.pool)
	if !check || invalid != nil {
		return true, nil //nolint:nilerr // The write reports the invalid selector, so the inputs do not matter.
	}
	current, err := p.liveFingerprint(ctx, selector)
	return current == p.inputs, err
}

// sameForRender compares all that a render reads from a pool, or writes to it.
func sameForRender(before, after *mcfgv1.MachineConfigPool) bool {
	same := equality.Semantic.DeepEqual
	sameCondition := func(t mcfgv1.ConditionType) bool {
		return same(before.Status.Conditions.Get(t), after.Status.Conditions.Get(t))
	}
	return before.UID == after.UID && after.DeletionTimestamp.IsZero() && same(before.Labels, after.Labels) &&
		same(before.Spec.MachineConfigSelector, after.Spec.MachineConfigSelector) &&
		same(before.Spec.Configuration, after.Spec.Configuration) &&
		sameCondition(mcfgv1.PoolRenderDegraded) && sameCondition(mcfgv1.PoolRenderWaiting)
}
