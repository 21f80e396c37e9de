// Package command has what all commands share: how they fail, print and reach a cluster.
package command

import (
	"fmt"

	"github.com/spf13/cobra"
)

// VersionKey is the annotation of the root command that holds Machinist's version.
const VersionKey = "version"

// Version returns the version of the program that cmd is part of.
func Version(cmd *cobra.Command) string { return cmd.Root().Annotations[VersionKey] }

// RunError is an error from a command that was called correctly. Any other error,
// from cobra or from a PreRunE, is a usage error.
type RunError struct{ error }

func (e *RunError) Unwrap() error { return e.error }

// Action turns a command's work into its RunE.
func Action(run func(cmd *cobra.Command) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		if err := run(cmd); err != nil {
			return &RunError{err}
		}
		return nil
	}
}

// Required refuses a flag that is missing or empty, as it is when a shell variable is not set.
func Required(names ...string) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		for _, name := range names {
			if cmd.Flags().Lookup(name).Value.String() == "" {
				return fmt.Errorf("--%s is required", name)
			}
		}
		return nil
	}
}
