package cli

import (
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/machinist-dev/machinist/internal/cli/command"
)

// asService makes run the action of a long-running command, and adds the flags for its cluster
// and its log. gcPercent trades CPU time for memory, unless the user has set GOGC.
func asService(cmd *cobra.Command, gcPercent int, run func(*rest.Config, logr.Logger) error) {
	rules, overrides, flags := clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{}, cmd.Flags()
	flags.StringVar(&rules.ExplicitPath, "kubeconfig", "", "kubeconfig file; by default $KUBECONFIG, ~/.kube/config or the pod's service account")
	flags.StringVar(&overrides.CurrentContext, "context", "", "kubeconfig context to use")
	verbosity := flags.IntP("v", "v", 0, "log verbosity; 1 adds retries and waits")
	cmd.RunE = command.Action(func(cmd *cobra.Command) error {
		log := logr.FromSlogHandler(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.Level(-*verbosity)}))
		ctrl.SetLogger(log)
		klog.SetLogger(log)
		config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
		if err != nil {
			return fmt.Errorf("finding the cluster: %w", err)
		}
		config.UserAgent = "machinist-" + cmd.Name() + "/" + command.Version(cmd)
		// The API server's priority and fairness limits us better, because it knows the load.
		config.QPS = -1
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(gcPercent)
		}
		log.Info("Starting", "command", cmd.Name(), "version", command.Version(cmd))
		return run(config, log)
	})
}
