package command

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machinist-dev/machinist/internal/kube/install"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

// Connect returns a client, with no cache, for the cluster that kubectl's flags select.
type Connect func() (client.WithWatch, error)

// AddClusterFlags adds kubectl's flags, with their shell completion.
func AddClusterFlags(cmd *cobra.Command) Connect {
	flags := genericclioptions.NewConfigFlags(true)
	// Our kinds have no namespace, and discovery is not cached on disk.
	flags.Namespace, flags.CacheDir = nil, nil
	flags.AddFlags(cmd.Flags())
	connect := func() (client.WithWatch, error) {
		config, err := RESTConfig(cmd, flags.ToRESTConfig)
		if err != nil {
			return nil, err
		}
		config.WarningHandler = rest.NewWarningWriter(cmd.ErrOrStderr(), rest.WarningWriterOptions{Deduplicate: true})
		return client.NewWithWatch(config, client.Options{Scheme: install.Scheme(), FieldOwner: "machinist-" + cmd.Name()})
	}
	addCompletion(cmd, flags.ToRawKubeConfigLoader, connect)
	return connect
}

// OnCluster adds kubectl's flags, and makes run the command's action.
func OnCluster(cmd *cobra.Command, run func(client.WithWatch) error) {
	connect := AddClusterFlags(cmd)
	cmd.RunE = Action(func(*cobra.Command) error {
		c, err := connect()
		if err != nil {
			return err
		}
		return run(c)
	})
}

// RESTConfig loads a kubeconfig, and adds the settings that all commands share.
func RESTConfig(cmd *cobra.Command, load func() (*rest.Config, error)) (*rest.Config, error) {
	config, err := load()
	if err != nil {
		return nil, fmt.Errorf("finding the cluster: %w", message.MaskError(err, message.MaskLogins))
	}
	config.UserAgent = "machinist-" + cmd.Name() + "/" + Version(cmd)
	// The default of 5 requests a second would take minutes in a large cluster. The API server has its own limits.
	config.QPS = -1
	return config, nil
}

// NotInstalled rewords the error of a cluster that lacks our kinds.
func NotInstalled(err error) error {
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("this cluster does not have Machinist installed: %w", err)
	}
	return err
}

// List is c.List, with an error that names the resource.
func List(ctx context.Context, c client.Reader, list client.ObjectList) error {
	if err := c.List(ctx, list); err != nil {
		return fmt.Errorf("listing %s: %w", ResourceOf(list), NotInstalled(err))
	}
	return nil
}

// ResourceOf returns "nodes" for a NodeList.
func ResourceOf(list client.ObjectList) string {
	kind := strings.TrimSuffix(reflect.TypeOf(list).Elem().Name(), "List")
	plural, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: kind})
	return plural.Resource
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
