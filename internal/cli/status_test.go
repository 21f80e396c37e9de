package cli_test

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/internal/cli"
)

var _ = DescribeTable("The command line of status, and of the plugin", func(ctx context.Context, line string, status int, saying string) {
	GinkgoT().Setenv("KUBECONFIG", "/nonexistent/kubeconfig")
	var out strings.Builder
	Expect(cli.Main(ctx, "v1.2.3", strings.Split(line, " "), cli.Streams{Out: &out, Err: &out})).To(Equal(status))
	Expect(out.String()).To(ContainSubstring(saying))
},
	Entry("fails for a kubeconfig that is missing", "machinist status --kubeconfig /nonexistent/config", 1, "/nonexistent/config"),
	Entry("refuses two pools", "machinist status a b", 2, "name of one pool"),
	Entry("refuses an empty name", "machinist status ", 2, "name of one pool"),
	Entry("refuses an unknown format", "machinist status -o yaml", 2, `text or json, not "yaml"`),
	Entry("refuses a timeout with no wait", "machinist status --timeout 1m", 2, "--timeout needs --wait"),
	Entry("refuses a negative timeout", "machinist status --wait --timeout -1s", 2, "negative"),
	Entry("prints the version that it is given", "kubectl-machinist version", 0, "machinist v1.2.3\n"),
	Entry("has its own name", "/bin/machinist status --help", 0, "Usage:\n  machinist status [POOL]"),
	Entry("has kubectl's in the usage", "/bin/kubectl-machinist status --help", 0, "Usage:\n  kubectl machinist status [POOL]"),
	Entry("has kubectl's in the examples", "kubectl-machinist.exe status --help", 0, "&& kubectl machinist status --wait"),
	Entry("has kubectl's in an error", "kubectl-machinist status a b", 2, "Run 'kubectl machinist status --help'"),
	Entry("completes commands for kubectl", "kubectl_complete-machinist sta", 0, "status\t"),
	Entry("completes formats", "kubectl_complete-machinist status -o ", 0, "text\njson\n:4"),
	Entry("has a script for shells", "machinist completion bash", 0, "__start_machinist"),
)
