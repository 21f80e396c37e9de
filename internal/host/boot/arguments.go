package boot

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/machinist-dev/machinist/internal/config/kernelargs"
	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

// Arguments are words of a kernel's command line.
type Arguments = kernelargs.Arguments

// Running returns the arguments that the running kernel was given.
func Running(h *host.Host) (Arguments, error) {
	line, err := h.ReadFile("/proc/cmdline")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var args Arguments
	for _, word := range kernelargs.Fields(string(line)) {
		args = append(args, kernelargs.Unquote(word))
	}
	return args.ForKernel(), nil
}

// run runs a program that handles the given arguments of the kernel, and may quote them if it fails.
func run(ctx context.Context, h *host.Host, handled Arguments, program string, args ...string) ([]byte, error) {
	output, err := h.Run(ctx, program, args...)
	return output, message.MaskError(err, handled.MaskIn)
}

// special finds a character that a shell, sed or GRUB might take for more than text.
func special(arg string) (rune, bool) {
	for _, r := range arg {
		alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		if !alphanumeric && !strings.ContainsRune("_-.,:=/@%+!", r) {
			return r, true
		}
	}
	return 0, false
}
