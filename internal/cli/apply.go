package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
	"github.com/machinist-dev/machinist/internal/cli/command"
	"github.com/machinist-dev/machinist/internal/cli/inputs"
	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/internal/update"
	"github.com/machinist-dev/machinist/internal/update/guard"
)

const rootHelp = `

With --root /, services are restarted as needed, and the machine is REBOOTED, with
no drain, if the change needs that. On any other root, only files are changed, and
what is left to do is printed.`

func applyCommand() *cobra.Command {
	var (
		in   inputs.Pool
		root rootFlags
	)
	cmd := &cobra.Command{
		Use:   "apply -f PATH... --root DIR",
		Short: "Apply MachineConfigs to a host or an image, with no cluster",
		Long: `Apply MachineConfigs to a host or an image, with no cluster. The inputs are the
whole config: what an earlier one set, and they do not, is undone.` + rootHelp,
		Example: "  machinist apply -f configs/ --root /mnt/image --dry-run",
		Args:    inputs.NoArgs,
		PreRunE: func(cmd *cobra.Command, args []string) error {
			if err := command.Required("root")(cmd, args); err != nil {
				return err
			}
			if root.confirmTimeout < 0 {
				return errors.New("--confirm-timeout cannot be negative")
			}
			return in.CheckUsage()
		},
		RunE: command.Action(func(cmd *cobra.Command) error {
			set, rendered, err := in.Render(cmd)
			if err != nil {
				return err
			}
			l, err := root.open(cmd, set.Policy())
			if err != nil {
				return err
			}
			// With no pool on record, a cluster that adopts the host waits for these configs.
			return l.apply(reportingErrors(cmd), update.Target{Name: rendered.Name, Spec: rendered.Spec})
		}),
	}
	in.AddFlags(cmd)
	root.addFlags(cmd)
	cmd.Flags().DurationVar(&root.confirmTimeout, "confirm-timeout", machinistv1.DefaultConfirmTimeout,
		"with --root /, undo the change unless it is committed within this running time; 0 never does")
	return cmd
}

func revertCommand() *cobra.Command {
	var root rootFlags
	cmd := &cobra.Command{
		Use:     "revert --root DIR",
		Short:   "Take a host or an image back to before Machinist",
		Long:    "Undo all that Machinist has applied to a host or an image, and remove its state." + rootHelp,
		Args:    cobra.NoArgs,
		PreRunE: command.Required("root"),
		RunE: command.Action(func(cmd *cobra.Command) error {
			l, err := root.open(cmd, operatorv1.NodeDisruptionPolicy{})
			if err != nil {
				return err
			}
			return l.revert(reportingErrors(cmd))
		}),
	}
	root.addFlags(cmd)
	return cmd
}

// reportingErrors returns a context in which the failures that the engine goes
// on from reach standard error.
func reportingErrors(cmd *cobra.Command) context.Context {
	handler := slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelError})
	return logr.NewContext(cmd.Context(), logr.FromSlogHandler(handler))
}

// rootFlags say which tree apply and revert work on.
type rootFlags struct {
	dir    string
	dryRun bool
	// confirmTimeout is zero for no guard.
	confirmTimeout time.Duration
}

func (r *rootFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&r.dir, "root", "", "the root directory of the host or image; / is this machine")
	cmd.Flags().BoolVar(&r.dryRun, "dry-run", false, "show the plan, and write nothing")
}

func (r *rootFlags) open(cmd *cobra.Command, policy operatorv1.NodeDisruptionPolicy) (*local, error) {
	h, err := host.Open(r.dir)
	if err != nil {
		return nil, fmt.Errorf("--root: %w", err)
	}
	running, err := isOwnRoot(h.Root())
	if err != nil {
		return nil, fmt.Errorf("--root: %w", err)
	}
	l := &local{
		host: h, installer: guard.NewInstaller(h, ownProgram), policy: policy, offline: !running, dryRun: r.dryRun,
		out: command.Stdout(cmd),
	}
	l.engine = update.New(h).With(l.options())
	if running {
		l.confirmTimeout = r.confirmTimeout
	} else {
		l.engine = l.engine.Offline()
	}
	return l, nil
}

// isOwnRoot reports whether dir is /, by whatever name. To take the running
// system for an image would leave its changes committed and not in force.
func isOwnRoot(dir string) (bool, error) {
	theirs, err := os.Stat(dir)
	if err != nil {
		return false, err
	}
	ours, err := os.Stat("/")
	return err == nil && os.SameFile(ours, theirs), err
}
