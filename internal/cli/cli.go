// Package cli is the machinist command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/machinist-dev/machinist/internal/kube/version"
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

// Run runs a command line and returns its exit status.
func Run(ctx context.Context, args []string, streams Streams) int {
	return execute(ctx, RootCommand(), args, streams)
}

// RootCommand returns the tree of commands.
func RootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "machinist",
		Short:         "Manage the operating system of a Kubernetes cluster's nodes",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(managerCommand(), daemonCommand(), guardCommand(),
		validateCommand(), planCommand(), renderCommand(), applyCommand(), revertCommand(), statusCommand(), retryCommand(), maintenanceCommand(),
		uninstallCommand(), versionCommand())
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
		root.PrintErrln(lead + escape(strings.ReplaceAll(line, "\t", "  ")))
		lead = ""
	}
	if _, ran := errors.AsType[*runError](err); ran {
		return exitFailed
	}
	root.PrintErrf("Run '%s --help' for usage.\n", cmd.CommandPath())
	return exitUsage
}

// runError is an error from a command that was called correctly. All others,
// which come from cobra or from a PreRunE, are wrong usage.
type runError struct{ error }

func (e *runError) Unwrap() error { return e.error }

// action makes a RunE of a command's work.
func action(run func(cmd *cobra.Command) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		if err := run(cmd); err != nil {
			return &runError{err}
		}
		return nil
	}
}

// required refuses a flag that is absent or, as from an unset variable, empty.
func required(names ...string) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		for _, name := range names {
			if cmd.Flags().Lookup(name).Value.String() == "" {
				return fmt.Errorf("--%s is required", name)
			}
		}
		return nil
	}
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "machinist", version.String())
			return err
		}),
	}
}
