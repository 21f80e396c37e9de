package host

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/machinist-dev/machinist/internal/config/change"
)

// DetachedLock is a directory that is locked while a detached command runs. The
// state of the command's unit would not do: a daemon that a package has started
// can keep the unit active for ever.
const DetachedLock = change.RunDir + "/detached"

// Detached returns the host with a Run for commands that must not be cut short, such
// as a package install. Each runs in a transient systemd scope, so it outlives this
// process and its pod. Once it has started, the context does not stop it.
// Such a Run returns no standard output.
func (h *Host) Detached() *Host {
	detached := *h
	detached.detached = true
	return &detached
}

// runDetached uses a scope and not a service. systemd-run can wait for a service only
// over D-Bus, which the guard lacks early in the boot, and which a package may restart.
func (h *Host) runDetached(ctx context.Context, command []string) error {
	// Newer versions of systemd-run expand variables and older ones do not, so no
	// escape is right for all. None expands % in the command of a scope.
	if slices.ContainsFunc(command, func(arg string) bool { return strings.Contains(arg, "$") }) {
		return fmt.Errorf("an argument of %s has a $, which systemd-run may expand", command[0])
	}
	systemdRun, runErr := h.LookPath("systemd-run")
	flock, flockErr := h.LookPath("flock")
	_, dirErr := h.MkdirAll(change.RunDir, 0o700)
	_, lockErr := h.MkdirAll(DetachedLock, 0o700)
	if err := errors.Join(runErr, flockErr, dirErr, lockErr, ctx.Err()); err != nil {
		return err
	}
	// The default description is the command line, which may hold a secret kernel argument.
	args := append([]string{
		"--scope", "--quiet", "--collect", "--unit=machinist-" + rand.Text(), "--description=Machinist is changing the host",
		"--", flock, "--close", DetachedLock,
	}, command...)
	return h.do(OpRun, command[0], func() error { return h.runner.RunDetached(systemdRun, args...) })
}

// WaitForDetached returns once no detached command runs, whichever process started it.
func (h *Host) WaitForDetached(ctx context.Context) error {
	unlock, err := h.Lock(ctx, DetachedLock)
	if unlessMissing(err) != nil {
		return fmt.Errorf("waiting for the package manager: %w", err)
	} else if err == nil {
		unlock()
	}
	return nil
}
