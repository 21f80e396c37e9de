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

// service is what the two long-running commands share: a cluster and a log.
type service struct {
	kubeconfig, context string
	verbosity           int
}

func (s *service) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.kubeconfig, "kubeconfig", "", "kubeconfig file; by default $KUBECONFIG, ~/.kube/config or the pod's service account")
	flags.StringVar(&s.context, "context", "", "kubeconfig context to use")
	flags.IntVarP(&s.verbosity, "v", "v", 0, "log verbosity; 1 adds retries and waits")
}

func (s *service) start(cmd *cobra.Command) (*rest.Config, logr.Logger, error) {
	log := logr.FromSlogHandler(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.Level(-s.verbosity)}))
	ctrl.SetLogger(log)
	klog.SetLogger(log)

	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = s.kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: s.context}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
	if err != nil {
		return nil, log, fmt.Errorf("finding the cluster: %w", err)
	}
	config.UserAgent = "machinist-" + cmd.Name() + "/" + command.Version(cmd)
	// The API server's priority and fairness limits us better, because it knows the load.
	config.QPS = -1
	log.Info("Starting", "command", cmd.Name(), "version", command.Version(cmd))
	return config, log, nil
}

// setGCPercent trades CPU time for memory, unless the user has set GOGC.
func setGCPercent(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}
