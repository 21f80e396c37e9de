package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
	"github.com/machinist-dev/machinist/internal/version"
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
		return nil, fmt.Errorf("finding the cluster: %w", err)
	}
	config.UserAgent = "machinist-" + cmd.Name() + "/" + version.String()
	config.WarningHandler = rest.NewWarningWriter(cmd.ErrOrStderr(), rest.WarningWriterOptions{Deduplicate: true})

	scheme := runtime.NewScheme()
	if err := errors.Join(
		clientgoscheme.AddToScheme(scheme), mcfgv1.AddToScheme(scheme), machinistv1.AddToScheme(scheme), operatorv1.AddToScheme(scheme),
	); err != nil {
		return nil, err
	}
	return client.NewWithWatch(config, client.Options{Scheme: scheme, FieldOwner: "machinist-" + cmd.Name()})
}

// notInstalled rewords the error of a cluster that lacks our kinds.
func notInstalled(err error) error {
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("this cluster does not have Machinist installed: %w", err)
	}
	return err
}
