package apply

import (
	"context"

	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/internal/plan"
)

type kernelArguments struct{ host *host.Host }

func (kernelArguments) plan(_ context.Context, in planInput, _ *plan.Plan) (step, error) {
	if k := in.config.Ignition.KernelArguments; len(in.config.Spec.KernelArguments)+len(k.ShouldExist)+len(k.ShouldNotExist) > 0 {
		return nil, plan.RefuseConfig("spec.kernelArguments", "not supported by this version of Machinist")
	}
	return nil, nil
}

func (kernelArguments) undo(context.Context, *store, undoLog) error { return nil }

type (
	kernelArgumentsRecord struct{}
	kernelArgumentsLog    struct{}
)
