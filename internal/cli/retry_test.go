package cli_test

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/internal/cli"
)

var _ = DescribeTable("The exit status of retry", func(ctx context.Context, args []string, status int, saying string) {
	var out strings.Builder
	args = append([]string{"retry", "--kubeconfig", "/nonexistent/kubeconfig"}, args...)
	Expect(cli.Run(ctx, args, cli.Streams{Out: &out, Err: &out})).To(Equal(status))
	Expect(out.String()).To(ContainSubstring(saying))
},
	Entry("is 0 for help, which has kubectl's flags", []string{"--help"}, 0, "--context"),
	Entry("is 1 for a kubeconfig that is missing", []string{"worker"}, 1, "/nonexistent/kubeconfig"),
	Entry("is 2 for no pool", nil, 2, "name of one pool"),
	Entry("is 2 for an empty name", []string{""}, 2, "name of one pool"),
	Entry("is 2 for two pools", []string{"master", "worker"}, 2, "name of one pool"),
)
