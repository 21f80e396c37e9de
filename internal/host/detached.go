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

// CheckDetached refuses a host on which a Detached command could not run. subject is what needs one.
func (h *Host) CheckDetached(subject string) error {
	if _, err := h.LookPath("systemd-run"); err != nil {
		return change.RefuseHost(subject, "the change has to run in a systemd scope: %v", err)
	}
	return nil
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
	_, dirErr := h.MkdirAll(change.RunDir, 0o700)
	_, lockErr := h.MkdirAll(DetachedLock, 0o700)
	if err := errors.Join(runErr, dirErr, lockErr, ctx.Err()); err != nil {
		return err
	}
	// The child inherits the lock, so it is held at every moment even if this process dies.
	lock, err := h.lockDir(ctx, DetachedLock)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	// The shell stays to hold the lock, and hides it from any daemon that a package starts.
	script := ShellQuote(command...) + " </dev/null; exit"
	// The default description is the command line, which may hold a secret kernel argument.
	args := []string{
		"--scope", "--quiet", "--collect", "--unit=machinist-" + rand.Text(), "--description=Machinist is changing the host",
		"--", "/bin/sh", "-c", script,
	}
	return h.do(OpRun, command[0], func() error { return h.runner.RunDetached(lock, systemdRun, args...) })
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
