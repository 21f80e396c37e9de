package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

func validateCommand() *cobra.Command {
	var in inputs
	cmd := &cobra.Command{
		Use:   "validate -f PATH...",
		Short: "Check manifests as a cluster would, with no cluster",
		Long: `Check MachineConfigs, pools and Machinist's other kinds as a cluster would: each
object by itself, and then the configs as each pool would merge them. Other kinds
are skipped.

All faults are listed, and the exit status is 1 if there is any. Warnings do not
change it.`,
		Example: "  machinist validate -f configs/\n  kustomize build . | machinist validate -f -",
		Args:    noPaths,
		PreRunE: func(*cobra.Command, []string) error { return in.checkUsage() },
		RunE: action(func(cmd *cobra.Command) error {
			set, warnings, err := in.read(cmd)
			verdict := set.Validate()
			warnings = append(warnings, verdict.Warnings...)
			warn(cmd, warnings...)
			if err := errors.Join(err, verdict.Err()); err != nil {
				return err
			}
			printer{cmd.OutOrStdout()}.linef("Checked %s: no faults, %s.",
				count(set.Len()-len(set.Skipped), "object"), count(len(warnings), "warning"))
			return nil
		}),
	}
	in.addFlags(cmd)
	return cmd
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
