package maintenance

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/cli/command"
)

func (e *errand) run() error {
	ctx, line := e.cmd.Context(), e.cmd.Flags().Args()[1:]
	// No node is drained for a command that cannot start.
	if _, err := exec.LookPath(line[0]); err != nil {
		return fmt.Errorf("%w\nThe command runs on this machine, with no shell", err)
	}
	if err := e.checkNode(ctx); err != nil {
		return err
	}
	machine, _ := os.Hostname() // The name only helps a person to find the process.
	runner := fmt.Sprintf("process %d on %s", os.Getpid(), machine)
	request, err := e.obtain(ctx, machinistv1.MaintenanceDrain, map[string]string{runnerAnnotation: runner})
	if err != nil {
		return err
	}

	e.progress.Linef("Node %s is drained. Running %s.", e.node, line[0])
	err = e.supervise(ctx, request, line)
	var reboot *machinistv1.NodeMaintenance
	if err == nil && e.reboot {
		// Asked for before the release, so that no pod comes back in between.
		reboot, _, err = e.ask(ctx, machinistv1.MaintenanceReboot, nil)
	}
	switch {
	case errors.Is(err, errDeleted):
		return err
	case err != nil:
		return errors.Join(fmt.Errorf("%w\nNode %s is still yours. To release it: %s", err, e.node, e.finishLine()), e.keep(ctx, request))
	case request.Annotations[startedAnnotation] != "":
		e.progress.Linef("Node %s stays yours, as you asked for it with \"start\". To release it: %s", e.node, e.finishLine())
		if reboot != nil {
			e.progress.Linef("It will then reboot.")
		}
		return e.keep(ctx, request)
	}
	if err := e.release(ctx, request); err != nil {
		return err
	}
	if reboot == nil {
		e.progress.Linef("Released node %s.", e.node)
		return nil
	}
	// What the command has done may need the reboot, so that is never withdrawn.
	if err := e.await(ctx, reboot); errors.Is(err, errDeleted) {
		return err
	} else if err != nil {
		return fmt.Errorf("%w\nThe command succeeded, and the reboot is still asked for: kubectl get nodemaintenance %s", err, reboot.Name)
	}
	e.progress.Linef("Node %s has rebooted.", e.node)
	return e.release(ctx, reboot)
}

// supervise runs the command to its end. It never kills it: half a firmware
// flash is worse than whatever has happened to the request.
func (e *errand) supervise(ctx context.Context, request *machinistv1.NodeMaintenance, line []string) error {
	// A terminal sends Ctrl-C to the command by itself, and many take a second one
	// as an order to skip their cleaning up. SIGTERM is usually sent to us alone.
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	defer signal.Stop(terminated)

	lasting := context.WithoutCancel(ctx)
	child := exec.CommandContext(lasting, line[0], line[1:]...)
	child.Stdin, child.Stdout, child.Stderr = e.cmd.InOrStdin(), e.cmd.OutOrStdout(), e.cmd.ErrOrStderr()
	if err := child.Start(); err != nil {
		return fmt.Errorf("starting the command: %w", err)
	}
	ended := make(chan error, 1)
	go func() { ended <- child.Wait() }()
	looks := time.NewTicker(lookInterval)
	defer looks.Stop()

	var lost error
	for interrupted := ctx.Done(); ; {
		select {
		case <-interrupted:
			interrupted = nil
			e.progress.Linef("Interrupted. Waiting for %s to end.", line[0])
		case s := <-terminated:
			_ = child.Process.Signal(s) // It fails only if the command has ended.
		case <-looks.C:
			lost = e.checkHeld(lasting, request, lost)
		case err := <-ended:
			if err != nil {
				err = fmt.Errorf("%s failed: %w", line[0], err)
			} else if ctx.Err() != nil {
				err = fmt.Errorf("%s was interrupted", line[0])
			}
			return errors.Join(err, e.checkHeld(lasting, request, lost))
		}
	}
}

// checkHeld warns once if the request has gone, and each time that it stops being Ready.
// An API server that does not answer has taken nothing away.
func (e *errand) checkHeld(ctx context.Context, request *machinistv1.NodeMaintenance, lost error) error {
	if lost != nil {
		return lost
	}
	wasReady := request.Status.Phase == machinistv1.MaintenanceReady
	if err := e.refresh(ctx, request); errors.Is(err, errDeleted) {
		command.Warn(e.cmd, fmt.Sprintf("%v: node %s is no longer yours, and pods may come back to it", err, e.node))
		return fmt.Errorf("node %s was not yours until the command ended: %w", e.node, err)
	}
	if wasReady && request.Status.Phase != machinistv1.MaintenanceReady {
		command.Warn(e.cmd, "the request is no longer Ready. "+progressOf(request))
	}
	return nil
}
