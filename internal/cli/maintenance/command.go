// Package maintenance is "machinist maintenance".
package maintenance

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	authenticationv1 "k8s.io/api/authentication/v1"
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
	cmd.AddCommand(startCommand(), finishCommand(), runCommand())
	return cmd
}

func startCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "start NODE",
		Short: "Request a node, and wait until it is drained",
		Long: `Request a node, and wait until it is drained.

The node is held for you until "machinist maintenance finish". If you already have a
request for it, this waits for that one. Ctrl-C deletes a request that this command
has created.`,
		Example: `  machinist maintenance start node-1 --reason "replace a disk"
  machinist maintenance start node-1 --reboot`,
		Args: oneNode,
	}
	withRequestFlags(cmd, "reboot the node and release it, instead of holding it").bind(cmd, (*options).start)
	return cmd
}

func finishCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "finish NODE",
		Short: "Release a node that you have requested",
		Long: `Release a node that you have requested.

This deletes what "start" or "run" has created for the same requester, and no other request.`,
		Args: oneNode,
	}
	new(options).bind(cmd, (*options).finish)
	return cmd
}

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run NODE -- COMMAND [ARGUMENT...]",
		Short: "Run a local command while a node is drained",
		Long: `Request a node, wait until it is drained, run a command, and release the node.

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
	withRequestFlags(cmd, "reboot the node after the command, with no second drain").bind(cmd, (*options).run)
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

// options are the flags and the client of one subcommand.
type options struct {
	node, requester, reason string
	reboot, holdPool        bool
	timeout                 time.Duration

	cmd    *cobra.Command
	client client.Client
	// progress is standard error, because standard output may belong to the user's command.
	progress command.Printer
}

// withRequestFlags adds the flags that describe a new request.
func withRequestFlags(cmd *cobra.Command, rebootUsage string) *options {
	o := &options{}
	cmd.Flags().BoolVar(&o.reboot, "reboot", false, rebootUsage)
	cmd.Flags().StringVar(&o.reason, "reason", "", "why you need the node, for others to read")
	cmd.Flags().BoolVar(&o.holdPool, "hold-pool", false, "wait until no other node of the pool is in progress, and let none start meanwhile")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 0, "how long to wait for the drain, and for a reboot; 0 means no limit")
	return o
}

// bind makes work the command's action.
func (o *options) bind(cmd *cobra.Command, work func(*options) error) {
	cmd.Flags().StringVar(&o.requester, "requester", "", "who makes the request (default: your user name in the cluster)")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case o.timeout < 0:
			return errors.New("--timeout cannot be negative")
		case o.requester == "" && cmd.Flags().Changed("requester"):
			return errors.New("--requester is empty")
		case o.requester == machinistv1.RebootRequiredRequester:
			return fmt.Errorf("--requester: %s is reserved for Machinist", o.requester)
		}
		return nil
	}
	command.OnCluster(cmd, func(c client.WithWatch) error {
		o.cmd, o.client, o.node, o.progress = cmd, c, cmd.Flags().Arg(0), command.Stderr(cmd)
		if o.requester == "" {
			review := &authenticationv1.SelfSubjectReview{}
			if err := c.Create(cmd.Context(), review); err != nil {
				return fmt.Errorf("asking the cluster for your user name (--requester gives one instead): %w", err)
			}
			o.requester = review.Status.UserInfo.Username
		}
		return work(o)
	})
}

func (o *options) start() error {
	ctx := o.cmd.Context()
	if err := o.checkNode(ctx); err != nil {
		return err
	}
	out := command.Stdout(o.cmd)
	if o.reboot {
		request, err := o.createAndWait(ctx, machinistv1.MaintenanceReboot, nil)
		if err != nil {
			return err
		}
		out.Linef("Node %s has rebooted.", o.node)
		return o.release(ctx, request)
	}
	if _, err := o.createAndWait(ctx, machinistv1.MaintenanceDrain, map[string]string{startedAnnotation: "true"}); err != nil {
		return err
	}
	out.Linef("Node %s is drained and yours. To release it: %s", o.node, o.finishHint())
	return nil
}

func (o *options) finish() error {
	ctx := o.cmd.Context()
	own, others, err := o.requests(ctx)
	if err != nil {
		return err
	}
	for _, request := range own {
		if err := checkIdle(request); err != nil {
			return err
		}
	}
	for _, request := range own {
		if err := o.release(ctx, request); err != nil {
			return err
		}
	}
	out := command.Stdout(o.cmd)
	switch rest := command.Escape(message.List(others, "; ")); {
	case len(own) == 0 && len(others) > 0:
		return fmt.Errorf("%q has not asked for node %s with this command. These requests are left alone: %s", o.requester, o.node, rest)
	case len(others) > 0:
		out.Linef("Released node %s. It is still asked for by: %s", o.node, rest)
	case len(own) > 0:
		out.Linef("Released node %s.", o.node)
	default:
		if err := o.checkNode(ctx); err != nil {
			return err
		}
		out.Linef("Node %s is not in maintenance.", o.node)
	}
	return nil
}

// finishHint returns the command that releases the node in the same cluster, as
// the same requester. Flags that may hold a secret are not repeated.
func (o *options) finishHint() string {
	words := []string{"machinist maintenance finish", o.node}
	for _, name := range []string{"requester", "kubeconfig", "context", "cluster", "user", "as"} {
		if flag := o.cmd.Flags().Lookup(name); flag != nil && flag.Changed {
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
