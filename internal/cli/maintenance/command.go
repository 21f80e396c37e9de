// Package maintenance is "machinist maintenance".
package maintenance

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/cli/command"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

// Command returns "machinist maintenance".
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "maintenance",
		Short: "Drain or reboot a node within its pool's budget",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return errors.New("say what to do: start, finish or run") },
	}
	cmd.AddCommand(maintenanceStartCommand(), maintenanceFinishCommand(), maintenanceRunCommand())
	return cmd
}

func maintenanceStartCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "start NODE",
		Short: "Ask for a node, and wait until it is drained and yours",
		Long: `Ask for a node, and wait until it is drained and yours.

The node stays yours until "machinist maintenance finish". If you have asked for it
already, this waits for that request. Ctrl-C withdraws a request that it has made.`,
		Example: `  machinist maintenance start node-1 --reason "replace a disk"
  machinist maintenance start node-1 --reboot`,
		Args: oneNode,
	}
	addWishFlags(cmd, "reboot the node and give it back, instead of keeping it").run(cmd, (*errand).start)
	return cmd
}

func maintenanceFinishCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "finish NODE",
		Short: "Give back a node that you have asked for",
		Long: `Give back a node that you have asked for.

This deletes what "start" or "run" has made for the same requester, and no other request.`,
		Args: oneNode,
	}
	new(wish).run(cmd, (*errand).finish)
	return cmd
}

func maintenanceRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run NODE -- COMMAND [ARGUMENT...]",
		Short: "Run a local command while a node is drained",
		Long: `Ask for a node, wait until it is drained, run a command, and give the node back.

The command runs on this machine, with no shell. If it fails or is interrupted, the
node stays yours: run it again, or release it with "machinist maintenance finish".`,
		Example: `  machinist maintenance run node-1 --reboot -- ssh node-1 sudo fwupdmgr update`,
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return errors.New("give the name of one node, then -- and the command")
			}
			return oneNode(cmd, args[:1])
		},
	}
	addWishFlags(cmd, "reboot the node after the command, behind the same drain").run(cmd, (*errand).run)
	return cmd
}

func oneNode(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return errors.New("give the name of one node")
	}
	if len(validation.IsDNS1123Subdomain(args[0])) > 0 {
		return fmt.Errorf("%q is not the name of a node, as kubectl get nodes prints it", args[0])
	}
	return nil
}

// wish is what the flags ask for.
type wish struct {
	requester, reason string
	reboot, holdPool  bool
	timeout           time.Duration
}

func addWishFlags(cmd *cobra.Command, reboot string) *wish {
	w := &wish{}
	cmd.Flags().BoolVar(&w.reboot, "reboot", false, reboot)
	cmd.Flags().StringVar(&w.reason, "reason", "", "why, for others to read")
	cmd.Flags().BoolVar(&w.holdPool, "hold-pool", false, "wait until nothing else is in flight in the pool, and let nothing start meanwhile")
	cmd.Flags().DurationVar(&w.timeout, "timeout", 0, "how long to wait for the drain, and for a reboot; 0 is for ever")
	return w
}

// run makes work the command's action.
func (w *wish) run(cmd *cobra.Command, work func(*errand) error) {
	cmd.Flags().StringVar(&w.requester, "requester", "", "who asks (default: your user name in the cluster)")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case w.timeout < 0:
			return errors.New("--timeout cannot be negative")
		case w.requester == "" && cmd.Flags().Changed("requester"):
			return errors.New("--requester is empty")
		case w.requester == machinistv1.RebootRequiredRequester:
			return fmt.Errorf("--requester: %s is Machinist's own", w.requester)
		}
		return nil
	}
	command.OnCluster(cmd, func(c client.WithWatch) error {
		e := &errand{wish: *w, cmd: cmd, client: c, node: cmd.Flags().Arg(0), progress: command.Stderr(cmd)}
		if err := e.identify(cmd.Context()); err != nil {
			return err
		}
		return work(e)
	})
}

func (e *errand) start() error {
	ctx := e.cmd.Context()
	if err := e.checkNode(ctx); err != nil {
		return err
	}
	out := command.Stdout(e.cmd)
	if e.reboot {
		request, err := e.obtain(ctx, machinistv1.MaintenanceReboot, nil)
		if err != nil {
			return err
		}
		out.Linef("Node %s has rebooted.", e.node)
		return e.release(ctx, request)
	}
	if _, err := e.obtain(ctx, machinistv1.MaintenanceDrain, map[string]string{startedAnnotation: "true"}); err != nil {
		return err
	}
	out.Linef("Node %s is drained and yours. To release it: %s", e.node, e.finishLine())
	return nil
}

func (e *errand) finish() error {
	ctx := e.cmd.Context()
	own, others, err := e.requests(ctx)
	if err != nil {
		return err
	}
	for _, request := range own {
		if err := checkIdle(request); err != nil {
			return err
		}
	}
	for _, request := range own {
		if err := e.release(ctx, request); err != nil {
			return err
		}
	}
	out := command.Stdout(e.cmd)
	switch rest := command.Escape(message.List(others, "; ")); {
	case len(own) == 0 && len(others) > 0:
		return fmt.Errorf("%q has not asked for node %s with this command. These requests are left alone: %s", e.requester, e.node, rest)
	case len(others) > 0:
		out.Linef("Released node %s. It is still asked for by: %s", e.node, rest)
	case len(own) > 0:
		out.Linef("Released node %s.", e.node)
	default:
		if err := e.checkNode(ctx); err != nil {
			return err
		}
		out.Linef("Node %s is not in maintenance.", e.node)
	}
	return nil
}

// finishLine is the command that releases the node: in the same cluster, and as
// the same requester. Flags that may hold a secret are not repeated.
func (e *errand) finishLine() string {
	words := []string{"machinist maintenance finish", e.node}
	for _, name := range []string{"requester", "kubeconfig", "context", "cluster", "user", "as"} {
		if flag := e.cmd.Flags().Lookup(name); flag != nil && flag.Changed {
			words = append(words, "--"+name+"="+shellWord(flag.Value.String()))
		}
	}
	return command.Escape(strings.Join(words, " "))
}

func shellWord(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789@%+=:,./_-"
	if strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
