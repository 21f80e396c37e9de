package apply

import (
	"context"

	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/internal/plan"
)

type accounts struct{ host *host.Host }

func (accounts) plan(_ context.Context, in planInput, _ *plan.Plan) (step, error) {
	if p := in.config.Ignition.Passwd; len(p.Users)+len(p.Groups) > 0 {
		return nil, plan.RefuseConfig("spec.config.passwd", "not supported by this version of Machinist")
	}
	return nil, nil
}

func (accounts) undo(context.Context, *store, undoLog) error { return nil }

type (
	accountsRecord struct{}
	accountsLog    struct{}
)
