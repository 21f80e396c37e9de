package command

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machinist-dev/machinist/internal/kube/install"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

// Cluster is the cluster that kubectl's flags select.
type Cluster struct {
	flags *genericclioptions.ConfigFlags
}

// AddClusterFlags adds kubectl's flags, with their shell completion.
func AddClusterFlags(cmd *cobra.Command) Cluster {
	flags := genericclioptions.NewConfigFlags(true)
	// Our kinds have no namespace, and discovery is not cached on disk.
	flags.Namespace, flags.CacheDir = nil, nil
	flags.AddFlags(cmd.Flags())
	Cluster{flags}.complete(cmd)
	return Cluster{flags}
}

// OnCluster adds kubectl's flags, and makes run the command's action.
func OnCluster(cmd *cobra.Command, run func(client.WithWatch) error) {
	cluster := AddClusterFlags(cmd)
	cmd.RunE = Action(func(cmd *cobra.Command) error {
		c, err := cluster.Client(cmd)
		if err != nil {
			return err
		}
		return run(c)
	})
}

// Client returns a client with no cache.
func (c Cluster) Client(cmd *cobra.Command) (client.WithWatch, error) {
	config, err := c.flags.ToRESTConfig()
	if err != nil {
		return nil, fmt.Errorf("finding the cluster: %w", message.MaskError(err, message.MaskLogins))
	}
	config.UserAgent = "machinist-" + cmd.Name() + "/" + Version(cmd)
	// The default of 5 requests a second would take minutes in a large cluster. The API server has its own limits.
	config.QPS = -1
	config.WarningHandler = rest.NewWarningWriter(cmd.ErrOrStderr(), rest.WarningWriterOptions{Deduplicate: true})
	return client.NewWithWatch(config, client.Options{Scheme: install.Scheme(), FieldOwner: "machinist-" + cmd.Name()})
}

// NotInstalled rewords the error of a cluster that lacks our kinds.
func NotInstalled(err error) error {
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("this cluster does not have Machinist installed: %w", err)
	}
	return err
}

// UnlessDone abandons a call when ctx ends. A client's first call for an API group runs
// discovery with no context, which would ignore a timeout or Ctrl-C.
func UnlessDone[T any](ctx context.Context, call func() (T, error)) (T, error) {
	var (
		result, none T
		done         = make(chan error, 1)
	)
	go func() {
		var err error
		result, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, fmt.Errorf("waiting for the API server: %w", ctx.Err())
	}
}
