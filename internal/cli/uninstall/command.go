package uninstall

import (
	"errors"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machinist-dev/machinist/internal/cli/command"
	"github.com/machinist-dev/machinist/internal/kube/timing"
	"github.com/machinist-dev/machinist/internal/manager"
)

// Command returns "machinist uninstall".
func Command() *cobra.Command {
	var sure bool
	u := Uninstaller{Lease: manager.LeaseName, Handover: timing.Default().Handover()}
	cmd := &cobra.Command{
		Use:   "uninstall --yes",
		Short: "Remove Machinist from the cluster, and leave the hosts as they are",
		Long: `Remove Machinist from the cluster, and leave the hosts as they are.

It stops the manager, cancels drains, and waits for nodes that are on trial or held
by a NodeMaintenance. If the timeout ends first, it names them and removes nothing.
It then deletes the workloads, the roles, the namespace machinist-system and last the
CRDs, and with them every MachineConfig. If Machinist is installed in another
namespace, that stays, and loses only Machinist's objects.`,
		Args: cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error {
			if !sure {
				return errors.New("this deletes every MachineConfig in the cluster; give --yes to go ahead")
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&sure, "yes", false, "confirm that every MachineConfig, and the namespace, may be deleted")
	cmd.Flags().DurationVar(&u.Timeout, "timeout", 15*time.Minute, "how long to wait for the nodes, and for each later step")
	command.OnCluster(cmd, func(c client.WithWatch) error {
		u.Client, u.Printf = c, command.Stdout(cmd).Linef
		if err := u.Run(cmd.Context()); err != nil {
			return err
		}
		u.Printf("Machinist is removed. The hosts keep their configs.")
		return nil
	})
	return cmd
}
