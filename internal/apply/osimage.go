package apply

import (
	"context"

	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/internal/plan"
)

type osImage struct{ host *host.Host }

func (osImage) plan(_ context.Context, in planInput, _ *plan.Plan) (step, error) {
	if s := in.config.Spec; s.OSImageURL != "" || s.FIPS || (s.KernelType != "" && s.KernelType != "default") {
		return nil, plan.RefuseConfig("spec.osImageURL, spec.fips or spec.kernelType", "not supported by this version of Machinist")
	}
	return nil, nil
}

func (osImage) undo(context.Context, *store, undoLog) error { return nil }

type (
	osImageRecord struct{}
	osImageLog    struct{}
)
