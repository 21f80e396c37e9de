package cli

import (
	"fmt"
	"os"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/machinist-dev/machinist/internal/cli/command"
	"github.com/machinist-dev/machinist/internal/kube/install"
	"github.com/machinist-dev/machinist/internal/manager"
)

// managerGCPercent keeps the peak low in a large cluster, where most of the heap is the cache.
const managerGCPercent = 50

func managerCommand() *cobra.Command {
	var webhookPort uint16
	opts := manager.Options{NodeName: os.Getenv("NODE_NAME")}
	cmd := &cobra.Command{
		Use:     "manager",
		Short:   "Run the controllers that render configs and roll them out",
		Args:    cobra.NoArgs,
		PreRunE: command.Required("namespace"),
	}
	asService(cmd, managerGCPercent, func(config *rest.Config, log logr.Logger) error {
		opts.Logger, opts.Version = log, command.Version(cmd)
		if webhookPort != 0 {
			opts.WebhookBindAddress = fmt.Sprintf(":%d", webhookPort)
		}
		return manager.Run(cmd.Context(), config, opts)
	})
	flags := cmd.Flags()
	flags.StringVar(&opts.Namespace, "namespace", install.Namespace, "namespace of the manager's pods and Lease")
	flags.BoolVar(&opts.LeaderElect, "leader-elect", true, "work only while holding the Lease")
	flags.StringVar(&opts.MetricsBindAddress, "metrics-bind-address", "0", "address to serve metrics on; 0 turns them off")
	flags.BoolVar(&opts.MetricsSecure, "metrics-secure", true, "serve metrics over HTTPS, to authorised clients only")
	flags.StringVar(&opts.HealthProbeBindAddress, "health-probe-bind-address", ":8081",
		"address to serve /healthz and /readyz on; 0 turns them off")
	flags.Uint16Var(&webhookPort, "webhook-port", 9443, "port to serve the validating webhook on; 0 turns it off")
	return cmd
}
