package cli

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/machinist-dev/machinist/internal/cli/command"
)

// The names under which kubectl looks for a plugin, and for its completion.
const (
	pluginName    = "kubectl-machinist"
	completerName = "kubectl_complete-machinist"
)

// Main is Run for a whole argument vector, whose first word may make it a kubectl plugin.
func Main(ctx context.Context, version string, argv []string, streams Streams) int {
	root, args := RootCommand(), argv[1:]
	root.Annotations[command.VersionKey] = cmp.Or(version, unknownVersion)
	switch strings.TrimSuffix(filepath.Base(argv[0]), ".exe") {
	case completerName:
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
		fallthrough
	case pluginName:
		asPlugin(root)
	}
	return execute(ctx, root, args, streams)
}

// asPlugin has the usage text say what the user types.
func asPlugin(root *cobra.Command) {
	root.Annotations[cobra.CommandDisplayNameAnnotation] = "kubectl machinist"
	// kubectl's own script completes its plugins.
	root.CompletionOptions.DisableDefaultCmd = true
	words := strings.NewReplacer(" machinist ", " kubectl machinist ", `"machinist `, `"kubectl machinist `)
	var reword func(*cobra.Command)
	reword = func(cmd *cobra.Command) {
		cmd.Long, cmd.Example = words.Replace(cmd.Long), words.Replace(cmd.Example)
		for _, child := range cmd.Commands() {
			reword(child)
		}
	}
	reword(root)
}
