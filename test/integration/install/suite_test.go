// This suite applies config/ to a real API server, and takes it away again.
package install_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machinist-dev/machinist/test/integration/harness"
)

const root = "../../.."

var (
	cluster = harness.NewCluster()
	scratch string
)

func TestInstall(t *testing.T) {
	scratch = t.TempDir()
	RegisterFailHandler(Fail)
	RunSpecs(t, "Install")
}

func kubeconfig() string {
	dir, err := os.MkdirTemp(scratch, "")
	Expect(err).NotTo(HaveOccurred())
	path := filepath.Join(dir, "kubeconfig")
	Expect(os.WriteFile(path, cluster.Kubeconfig, 0o600)).To(Succeed())
	return path
}

func kubectlPath() string { return filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "kubectl") }

// run runs a program in the repository, as the cluster's administrator.
func run(program string, args ...string) (string, error) {
	cmd, config := exec.CommandContext(cluster.Ctx, program, args...), kubeconfig()
	cmd.Dir, cmd.Env = root, append(os.Environ(), "KUBECONFIG="+config, "KUBECACHEDIR="+filepath.Dir(config))
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func kubectl(args ...string) string {
	GinkgoHelper()
	out, err := run(kubectlPath(), args...)
	Expect(err).NotTo(HaveOccurred(), out)
	return out
}

// installMachinist returns what kubectl printed.
func installMachinist() string {
	GinkgoHelper()
	// The webhook has no server here, and would only slow each write down.
	defer kubectl("delete", "validatingwebhookconfiguration", "machinist")
	defer kubectl("wait", "--for=condition=Established", "--timeout=5m", "crd", "--all")
	return kubectl("apply", "--server-side", "--kustomize", "config/default")
}

// overlay returns a folder whose kustomization has config/default and the given lines.
func overlay(lines string) string {
	GinkgoHelper()
	dir := GinkgoT().TempDir()
	Expect(os.CopyFS(filepath.Join(dir, "config"), os.DirFS(filepath.Join(root, "config")))).To(Succeed())
	Expect(os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte("resources: [config/default]\n"+lines), 0o600)).To(Succeed())
	return dir
}

// manifest returns a file with the given text.
func manifest(text string) string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "manifest.yaml")
	Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
	return path
}

// addOpenShift makes the cluster look like one with that operator, until the spec ends.
func addOpenShift() {
	GinkgoHelper()
	const namespace = "openshift-machine-config-operator"
	Expect(client.IgnoreAlreadyExists(cluster.Client.Create(cluster.Ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))).To(Succeed())
	kubectl("create", "deployment", "-n", namespace, "machine-config-operator", "--image=operator")
	DeferCleanup(cluster.Delete, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "machine-config-operator"}})
}
