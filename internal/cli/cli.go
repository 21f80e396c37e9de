// Package cli is the machinist command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/machinist-dev/machinist/internal/cli/command"
	"github.com/machinist-dev/machinist/internal/cli/maintenance"
	"github.com/machinist-dev/machinist/internal/cli/plan"
	"github.com/machinist-dev/machinist/internal/cli/status"
	"github.com/machinist-dev/machinist/internal/cli/uninstall"
)

// Exit statuses.
const (
	exitOK     = 0
	exitFailed = 1
	exitUsage  = 2
)

// Streams are a command's standard input and outputs.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// unknownVersion is the version of a build that has none.
const unknownVersion = "devel"

// Run runs a command line and returns its exit status.
func Run(ctx context.Context, args []string, streams Streams) int {
	return execute(ctx, RootCommand(), args, streams)
}

// RootCommand returns the tree of commands.
func RootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "machinist",
		Short:         "Manage the operating system of a Kubernetes cluster's nodes",
		Annotations:   map[string]string{command.VersionKey: unknownVersion},
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(managerCommand(), daemonCommand(), guardCommand(),
		validateCommand(), plan.Command(), renderCommand(), applyCommand(), revertCommand(), status.Command(), retryCommand(), maintenance.Command(),
		uninstall.Command(), versionCommand())
	return root
}

func execute(ctx context.Context, root *cobra.Command, args []string, streams Streams) int {
	root.SetArgs(args)
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.Err)

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	lead := "machinist: "
	for line := range strings.SplitSeq(err.Error(), "\n") {
		root.PrintErrln(lead + command.Escape(strings.ReplaceAll(line, "\t", "  ")))
		lead = ""
	}
	if _, ran := errors.AsType[*command.RunError](err); ran {
		return exitFailed
	}
	root.PrintErrf("Run '%s --help' for usage.\n", cmd.CommandPath())
	return exitUsage
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: command.Action(func(cmd *cobra.Command) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "machinist", command.Version(cmd))
			return err
		}),
	}
}
