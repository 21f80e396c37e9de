package cli

import (
	"fmt"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/machinist-dev/machinist/internal/cli/command"
	"github.com/machinist-dev/machinist/internal/daemon"
	"github.com/machinist-dev/machinist/internal/host"
)

// daemonGCPercent is low because every node pays for the daemon's memory, and it is mostly idle.
const daemonGCPercent = 25

func daemonCommand() *cobra.Command {
	var nodeName, root string
	cmd := &cobra.Command{
		Use:     "daemon --node-name NAME --root DIR",
		Short:   "Keep one node at the config that the manager gives it",
		Args:    cobra.NoArgs,
		PreRunE: command.Required("node-name", "root"),
	}
	asService(cmd, daemonGCPercent, func(config *rest.Config, log logr.Logger) error {
		h, err := host.Open(root)
		if err != nil {
			return fmt.Errorf("--root: %w", err)
		}
		return daemon.Run(cmd.Context(), config, daemon.Options{NodeName: nodeName, Host: h, Logger: log, Program: ownProgram})
	})
	cmd.Flags().StringVar(&nodeName, "node-name", "", "name of this host's Node")
	cmd.Flags().StringVar(&root, "root", "", "where the host's root file system is mounted")
	return cmd
}
