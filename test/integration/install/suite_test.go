// This suite applies config/ to a real API server, and takes it away again.
package install_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machinist-dev/machinist/internal/kube/install"
	"github.com/machinist-dev/machinist/test/fixture"
	"github.com/machinist-dev/machinist/test/integration/harness"
)

const root = "../../.."

var cluster = harness.NewCluster().WithoutNodeStatus()

func TestInstall(t *testing.T) {
	// Several specs keep a drain blocked, or a manager leading, for a long while.
	cluster.Timings.DrainPoll, cluster.Timings.LeaseRetry = 500*time.Millisecond, 500*time.Millisecond
	RegisterFailHandler(Fail)
	RunSpecs(t, "Install")
}

var _ = BeforeEach(OncePerOrdered, func() {
	// Much of this suite's time goes into waiting for the API server's own timers.
	SetDefaultEventuallyPollingInterval(150 * time.Millisecond)
	installMachinist()
	// The harness needs the CRDs to clean up.
	DeferCleanup(func() {
		found, err := install.ReadCRDs(cluster.Ctx, cluster.Client)
		Expect(err).NotTo(HaveOccurred())
		if len(found) < len(install.Kinds()) {
			installMachinist()
		}
	})
})

// skipIfShort is for a spec that replaces the whole installation, where a similar one always runs.
func skipIfShort() {
	if testing.Short() {
		Skip("it is slow; run make test LONG=1")
	}
}

func run(program string, args ...string) (string, error) { return cluster.Exec("", program, args...) }

func kubectl(args ...string) string {
	GinkgoHelper()
	return cluster.Kubectl("", args...)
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
	operator := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "machine-config-operator"}, Spec: deployed(fixture.Namespace).Spec,
	}
	cluster.Create(operator)
	DeferCleanup(cluster.Delete, operator)
}
