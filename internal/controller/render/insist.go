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

// insist repeats a write to the pool that has lost to one with no bearing on it. A whole
// pass takes longer than a rollout leaves between two of its writes, so starting over
// could put off a revert until the rollout has ended.
func (p pass) insist(ctx context.Context, write func() error) error {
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

// catchUp reads the pool again, and reports whether what the pass has decided still holds.
//
// It checks the inputs the first time, as the write may have been long delayed, and whenever
// the spec has changed, as another leader may have set a target and taken it back. That
// check is slow enough to lose the next try, so it is left out otherwise.
func (p pass) catchUp(ctx context.Context, first bool) (valid bool, err error) {
	now := &mcfgv1.MachineConfigPool{}
	if err := p.live.Get(ctx, client.ObjectKeyFromObject(p.pool), now); err != nil || !rendersAlike(p.pool, now) {
		return false, err
	}
	check := first || now.Generation != p.pool.Generation
	*p.pool = *now
	selector, unusable := render.Selector(p.pool)
	if !check || unusable != nil {
		return true, nil //nolint:nilerr // No input matters to a pass that reports the selector.
	}
	current, err := p.liveFingerprint(ctx, selector)
	return current == p.inputs, err
}

// rendersAlike compares all that a pass reads from a pool, or writes to it.
func rendersAlike(before, after *mcfgv1.MachineConfigPool) bool {
	same := equality.Semantic.DeepEqual
	sameCondition := func(t mcfgv1.ConditionType) bool {
		return same(before.Status.Conditions.Get(t), after.Status.Conditions.Get(t))
	}
	return before.UID == after.UID && after.DeletionTimestamp.IsZero() && same(before.Labels, after.Labels) &&
		same(before.Spec.MachineConfigSelector, after.Spec.MachineConfigSelector) &&
		same(before.Spec.Configuration, after.Spec.Configuration) &&
		sameCondition(mcfgv1.PoolRenderDegraded) && sameCondition(mcfgv1.PoolRenderWaiting)
}
