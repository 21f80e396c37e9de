package cli_test

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/internal/cli"
)

var _ = DescribeTable("The exit status", func(ctx context.Context, line string, status int, saying string) {
	var out strings.Builder
	Expect(cli.Run(ctx, strings.Fields(line), cli.Streams{Out: &out, Err: &out})).To(Equal(status))
	Expect(out.String()).To(ContainSubstring(saying))
},
	Entry("is 0 for help", "--help", 0, "daemon"),
	Entry("is 0 for the version", "version", 0, "machinist "),
	Entry("is 1 for a failure", "manager --kubeconfig /nonexistent/kubeconfig", 1, "/nonexistent/kubeconfig"),
	Entry("is 2 for an unknown command", "deamon", 2, "Did you mean"),
	Entry("is 2 for an unknown flag", "manager --leader", 2, "machinist manager --help"),
	Entry("is 2 for a stray argument", "manager now", 2, `"now"`),
	Entry("is 2 for a daemon with no root", "daemon --node-name n1", 2, "--root is required"),
	Entry("is 2 for an empty node name", "daemon --node-name= --root /nonexistent", 2, "--node-name is required"),
	Entry("is 1 for a root that is missing", "revert --root /nonexistent", 1, "--root: "),
	Entry("is 2 for apply with no root", "apply -f a.yaml", 2, "--root is required"),
	Entry("is 2 for revert with an empty root", "revert --root=", 2, "--root is required"),
	Entry("is 2 for apply with no input", "apply --root /nonexistent", 2, "-f is required"),
	Entry("is 2 for standard input twice", "apply -f - -f - --root /nonexistent", 2, "only once"),
	Entry("is 2 for an empty pool", "apply -f a.yaml --pool= --root /nonexistent", 2, "--pool"),
)
