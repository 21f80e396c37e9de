package boot

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/machinist-dev/machinist/internal/config/kernelargs"
	"github.com/machinist-dev/machinist/internal/host"
)

func grubbyEntries(ctx context.Context, h *host.Host) ([]Arguments, error) {
	output, err := run(ctx, h, nil, "grubby", "--info=ALL")
	if err != nil {
		return nil, err
	}
	var entries []Arguments
	for line := range strings.Lines(string(output)) {
		if value, found := strings.CutPrefix(strings.TrimSpace(line), `args="`); found {
			entries = append(entries, kernelargs.Fields(strings.TrimSuffix(value, `"`)))
		}
	}
	if len(entries) == 0 {
		return nil, errors.New("grubby lists no boot entry")
	}
	return entries, nil
}

// grubbyReplace updates ALL, which is also how later kernels get the arguments.
func grubbyReplace(ctx context.Context, h *host.Host, keys []string, args Arguments) error {
	entries, err := grubbyEntries(ctx, h)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(entries, func(entry Arguments) bool { return !slices.Equal(entry.WithKeys(keys), args) }) {
		// Of two bare keys in a row, each mention removes only one.
		remove := Arguments(keys)
		for _, entry := range entries {
			remove = slices.Concat(remove, entry.Among(keys).Without(remove))
		}
		command := []string{"--update-kernel=ALL", "--remove-args=" + strings.Join(remove, " ")}
		if len(args) > 0 {
			command = append(command, "--args="+strings.Join(args, " "))
		}
		if _, err := run(ctx, h, args, "grubby", command...); err != nil {
			return err
		}
	}
	// grubby flushes nothing, and an earlier call may have died before this point.
	_, err = h.Run(ctx, "sync", "--file-system", "/boot", "/etc")
	return err
}
