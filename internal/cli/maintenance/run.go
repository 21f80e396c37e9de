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

func (o *options) run() error {
	ctx, argv := o.cmd.Context(), o.cmd.Flags().Args()[1:]
	// Do not drain a node for a command that cannot start.
	if _, err := exec.LookPath(argv[0]); err != nil {
		return fmt.Errorf("%w\nThe command runs on this machine, with no shell", err)
	}
	if err := o.checkNode(ctx); err != nil {
		return err
	}
	machine, _ := os.Hostname() // The name only helps a person to find the process.
	runner := fmt.Sprintf("process %d on %s", os.Getpid(), machine)
	request, err := o.createAndWait(ctx, machinistv1.MaintenanceDrain, map[string]string{runnerAnnotation: runner})
	if err != nil {
		return err
	}

	o.progress.Linef("Node %s is drained. Running %s.", o.node, argv[0])
	err = o.supervise(ctx, request, argv)
	var reboot *machinistv1.NodeMaintenance
	if err == nil && o.reboot {
		// Request the reboot before the release, so that no pod comes back in between.
		reboot, _, err = o.createOrReuse(ctx, machinistv1.MaintenanceReboot, nil)
	}
	switch {
	case errors.Is(err, errDeleted):
		return err
	case err != nil:
		return errors.Join(fmt.Errorf("%w\nNode %s is still yours. To release it: %s", err, o.node, o.finishHint()), o.markIdle(ctx, request))
	case request.Annotations[startedAnnotation] != "":
		o.progress.Linef("Node %s stays yours, as you asked for it with \"start\". To release it: %s", o.node, o.finishHint())
		if reboot != nil {
			o.progress.Linef("It will then reboot.")
		}
		return o.markIdle(ctx, request)
	}
	if err := o.release(ctx, request); err != nil {
		return err
	}
	if reboot == nil {
		o.progress.Linef("Released node %s.", o.node)
		return nil
	}
	// The command's work may need the reboot, so its request is never withdrawn.
	if err := o.await(ctx, reboot); errors.Is(err, errDeleted) {
		return err
	} else if err != nil {
		return fmt.Errorf("%w\nThe command succeeded, and the reboot is still asked for: kubectl get nodemaintenance %s", err, reboot.Name)
	}
	o.progress.Linef("Node %s has rebooted.", o.node)
	return o.release(ctx, reboot)
}

// supervise runs the command to its end. It never kills it, even if the request is
// deleted, because an interrupted firmware update can destroy a machine.
func (o *options) supervise(ctx context.Context, request *machinistv1.NodeMaintenance, argv []string) error {
	// A terminal sends Ctrl-C to the command by itself, and many commands skip their
	// cleanup on a second one. SIGTERM is usually sent to us alone.
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	defer signal.Stop(terminated)

	uncancelled := context.WithoutCancel(ctx)
	child := exec.CommandContext(uncancelled, argv[0], argv[1:]...)
	child.Stdin, child.Stdout, child.Stderr = o.cmd.InOrStdin(), o.cmd.OutOrStdout(), o.cmd.ErrOrStderr()
	if err := child.Start(); err != nil {
		return fmt.Errorf("starting the command: %w", err)
	}
	ended := make(chan error, 1)
	go func() { ended <- child.Wait() }()
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()

	var lost error
	for interrupted := ctx.Done(); ; {
		select {
		case <-interrupted:
			interrupted = nil
			o.progress.Linef("Interrupted. Waiting for %s to end.", argv[0])
		case s := <-terminated:
			_ = child.Process.Signal(s) // It fails only if the command has ended.
		case <-poll.C:
			lost = o.checkHeld(uncancelled, request, lost)
		case err := <-ended:
			if err != nil {
				err = fmt.Errorf("%s failed: %w", argv[0], err)
			} else if ctx.Err() != nil {
				err = fmt.Errorf("%s was interrupted", argv[0])
			}
			return errors.Join(err, o.checkHeld(uncancelled, request, lost))
		}
	}
}

// checkHeld warns once if the request has gone, and each time that it stops being Ready.
// It ignores API errors, which do not mean that the node was taken away.
func (o *options) checkHeld(ctx context.Context, request *machinistv1.NodeMaintenance, lost error) error {
	if lost != nil {
		return lost
	}
	wasReady := request.Status.Phase == machinistv1.MaintenanceReady
	if err := o.refresh(ctx, request); errors.Is(err, errDeleted) {
		command.Warn(o.cmd, fmt.Sprintf("%v: node %s is no longer yours, and pods may come back to it", err, o.node))
		return fmt.Errorf("node %s was not yours until the command ended: %w", o.node, err)
	}
	if wasReady && request.Status.Phase != machinistv1.MaintenanceReady {
		command.Warn(o.cmd, "the request is no longer Ready. "+progressOf(request))
	}
	return nil
}
