package command

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/clientcmd"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
)

// completionTimeout limits how long the Tab key waits for the cluster.
const completionTimeout = 5 * time.Second

// addCompletion adds shell completion for --context, and for a first argument that the
// command's usage calls POOL or NODE.
func addCompletion(cmd *cobra.Command, kubeconfig func() clientcmd.ClientConfig, connect Connect) {
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("context", func(_ *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		config, err := kubeconfig().RawConfig()
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		return completions(slices.Sorted(maps.Keys(config.Contexts)), prefix)
	})
	switch _, usage, _ := strings.Cut(strings.ReplaceAll(cmd.Use, "[", ""), " "); {
	case strings.HasPrefix(usage, "POOL"):
		cmd.ValidArgsFunction = completeNames(connect, mcfgv1.GroupVersion.WithKind("MachineConfigPoolList"))
	case strings.HasPrefix(usage, "NODE"):
		cmd.ValidArgsFunction = completeNames(connect, corev1.SchemeGroupVersion.WithKind("NodeList"))
	}
}

func completeNames(connect Connect, kind schema.GroupVersionKind) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 && strings.Contains(cmd.Use, " -- ") {
			return nil, cobra.ShellCompDirectiveDefault
		} else if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		// An error means that there is nothing to offer. Printing it would spoil the prompt.
		names, _ := UnlessDone(ctx, func() (names []string, _ error) {
			cluster, err := connect()
			if err != nil {
				return nil, err
			}
			var list metav1.PartialObjectMetadataList
			list.SetGroupVersionKind(kind)
			err = cluster.List(ctx, &list)
			for _, item := range list.Items {
				names = append(names, item.Name)
			}
			return names, err
		})
		return completions(names, prefix)
	}
}

func completions(names []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) }), cobra.ShellCompDirectiveNoFileComp
}
