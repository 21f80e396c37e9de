package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machinist-dev/machinist/internal/kube/install"
	"github.com/machinist-dev/machinist/internal/kube/message"
	"github.com/machinist-dev/machinist/internal/kube/version"
)

// connection is how a command that a person runs reaches a cluster: by kubectl's flags.
type connection struct {
	flags *genericclioptions.ConfigFlags
}

func addConnection(cmd *cobra.Command) connection {
	flags := genericclioptions.NewConfigFlags(true)
	// Our kinds have no namespace, and discovery is not cached on disk.
	flags.Namespace, flags.CacheDir = nil, nil
	flags.AddFlags(cmd.Flags())
	connection{flags}.complete(cmd)
	return connection{flags}
}

func (c connection) client(cmd *cobra.Command) (client.WithWatch, error) {
	config, err := c.flags.ToRESTConfig()
	if err != nil {
		return nil, fmt.Errorf("finding the cluster: %w", message.MaskError(err, message.MaskLogins))
	}
	config.UserAgent = "machinist-" + cmd.Name() + "/" + version.String()
	// The API server paces its clients. The default of 5 a second would take minutes in a large cluster.
	config.QPS = -1
	config.WarningHandler = rest.NewWarningWriter(cmd.ErrOrStderr(), rest.WarningWriterOptions{Deduplicate: true})
	return client.NewWithWatch(config, client.Options{Scheme: install.Scheme(), FieldOwner: "machinist-" + cmd.Name()})
}

// notInstalled rewords the error of a cluster that lacks our kinds.
func notInstalled(err error) error {
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("this cluster does not have Machinist installed: %w", err)
	}
	return err
}
