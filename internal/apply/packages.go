package apply

import (
	"context"

	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/internal/plan"
)

type packageInstall struct{ host *host.Host }

func (packageInstall) plan(_ context.Context, in planInput, _ *plan.Plan) (step, error) {
	if len(in.config.Spec.Extensions) > 0 {
		return nil, plan.RefuseConfig("spec.extensions", "not supported by this version of Machinist")
	}
	return nil, nil
}

func (packageInstall) undo(context.Context, *store, undoLog) error { return nil }

type packageRemoval struct{ host *host.Host }

func (packageRemoval) plan(_ context.Context, in planInput, _ *plan.Plan) (step, error) {
	return nil, nil
}

func (packageRemoval) undo(context.Context, *store, undoLog) error { return nil }

type (
	packagesRecord struct{}
	packagesLog    struct{}
)
