package boot

import (
	"context"
	"slices"
	"strings"

	"github.com/machinist-dev/machinist/internal/config/kernelargs"
	"github.com/machinist-dev/machinist/internal/host"
)

// deploymentArguments returns the arguments of the deployment that boots next.
func deploymentArguments(ctx context.Context, h *host.Host) (Arguments, error) {
	output, err := run(ctx, h, nil, "rpm-ostree", "kargs")
	return kernelargs.Fields(string(output)), err
}

// deploymentReplace stages a deployment on top of any that is pending. It does
// without --delete-if-present, which in some versions looks at the key alone.
func deploymentReplace(ctx context.Context, h *host.Host, keys []string, args Arguments) error {
	now, err := deploymentArguments(ctx, h)
	if now = now.WithKeys(keys); err != nil || slices.Equal(now, args) {
		return err
	}
	command := []string{"kargs"}
	// A bare key can be deleted for certain only once it has no other values.
	for _, withValue := range []bool{true, false} {
		for _, arg := range now {
			if strings.Contains(arg, "=") == withValue {
				command = append(command, "--delete="+arg)
			}
		}
	}
	for _, arg := range args {
		command = append(command, "--append="+arg)
	}
	_, err = run(ctx, h.Detached(), slices.Concat(now, args), "rpm-ostree", command...)
	return err
}
