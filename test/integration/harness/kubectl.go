package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/test/fixture"
)

// KubectlPath is the kubectl that came with the API server.
func KubectlPath() string { return filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "kubectl") }

// KubeconfigFile returns the path of an administrator's kubeconfig, which lasts until the spec ends.
func (c *Cluster) KubeconfigFile() string {
	ginkgo.GinkgoHelper()
	path := filepath.Join(ginkgo.GinkgoT().TempDir(), "kubeconfig")
	gomega.Expect(os.WriteFile(path, c.Kubeconfig, 0o600)).To(gomega.Succeed())
	return path
}

// Exec runs a program at the top of the repository, as the cluster's administrator. It
// returns the output and the errors together. A process is slow: prefer Client.
func (c *Cluster) Exec(input, program string, args ...string) (string, error) {
	ginkgo.GinkgoHelper()
	root, err := fixture.RepositoryRoot()
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	// Ginkgo's TempDir cannot be used during a cleanup.
	dir, err := os.MkdirTemp("", "kubectl")
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	defer os.RemoveAll(dir)
	kubeconfig := filepath.Join(dir, "kubeconfig")
	gomega.Expect(os.WriteFile(kubeconfig, c.Kubeconfig, 0o600)).To(gomega.Succeed())

	cmd := exec.CommandContext(c.Ctx, program, args...)
	cmd.Dir, cmd.Stdin, cmd.Env = root, strings.NewReader(input), append(os.Environ(), "KUBECONFIG="+kubeconfig, "KUBECACHEDIR="+dir)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// Kubectl runs a kubectl command that must succeed, and returns what it printed.
func (c *Cluster) Kubectl(input string, args ...string) string {
	ginkgo.GinkgoHelper()
	out, err := c.Exec(input, KubectlPath(), args...)
	gomega.Expect(err).NotTo(gomega.HaveOccurred(), out)
	return out
}
