package install_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/machinist-dev/machinist/test/fixture"
	"github.com/machinist-dev/machinist/test/integration/harness"
)

// foreignCRD has the name of one of Machinist's, and a schema of its own.
const foreignCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: machineconfigs.machineconfiguration.openshift.io}
spec:
  group: machineconfiguration.openshift.io
  scope: Cluster
  names: {kind: MachineConfig, plural: machineconfigs}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

// documentedWays returns the commands of docs/guides/install.md, with an image that is not the default one.
func documentedWays() (commands [][]string) {
	GinkgoHelper()
	page, err := os.ReadFile(filepath.Join(root, "docs/guides/install.md"))
	Expect(err).NotTo(HaveOccurred())
	dir := overlay("images: [{name: machinist, newTag: next}]")
	local := strings.NewReplacer(
		"kubectl", harness.KubectlPath(), "-k .", "-k "+dir, "dist/install.yaml", manifest(kubectl("kustomize", dir)),
		"IMG=registry.example.com/machinist:v1", "IMG=machinist:next KUBECTL="+harness.KubectlPath()+" DIST="+GinkgoT().TempDir(),
	)
	for _, row := range regexp.MustCompile("(?m)^\\| From [^|]*\\| `([^`]*)`").FindAllSubmatch(page, -1) {
		commands = append(commands, strings.Fields(local.Replace(string(row[1]))))
	}
	Expect(commands).To(HaveLen(3))
	return commands
}

// removeInstallation leaves the namespace, which nothing here would finish deleting.
func removeInstallation() {
	GinkgoHelper()
	for _, object := range defaultObjects() {
		if object.GetKind() != "Namespace" {
			cluster.Delete(object)
		}
	}
	// A spec may install the webhook, which has no server here.
	DeferCleanup(func() {
		Expect(cluster.Client.DeleteAllOf(cluster.Ctx, &admissionv1.ValidatingWebhookConfiguration{})).To(Succeed())
	})
	Eventually(crds).Should(BeEmpty())
}

var _ = Describe("Each documented way to install", func() {
	It("fails on OpenShift's CRDs, and leaves them unchanged, as does the removal of what it made", func() {
		removeInstallation()
		theirs := manifest(foreignCRD)
		kubectl("create", "--field-manager=cluster-version-operator", "-f", theirs)
		DeferCleanup(func() { kubectl("delete", "--ignore-not-found", "-f", theirs) })
		kubectl("wait", "--for=condition=Established", "--timeout=5m", "-f", theirs)
		before := kubectl("get", "--output=yaml", "-f", theirs)

		for _, way := range documentedWays() {
			out, err := run(way[0], way[1:]...)
			Expect(err).To(HaveOccurred(), "%v", way)
			Expect(out).To(ContainSubstring(`with "cluster-version-operator"`))
			Expect(kubectl("get", "--output=yaml", "-f", theirs)).To(Equal(before))
			if way[0] == "make" {
				Expect(crds()).To(HaveLen(1))
			}
		}
		Expect(kubectl("get", "-n", fixture.Namespace, "daemonset/machinist-daemon",
			"--output=jsonpath={..requiredDuringSchedulingIgnoredDuringExecution..matchExpressions}")).
			To(MatchJSON(`[{"key":"node.openshift.io/os_id","operator":"DoesNotExist"}]`))

		cluster.Go(finishNamespace)
		status, out := uninstall("--yes")
		Expect(status).To(BeZero(), out)
		out, err := run("make", "uninstall", "KUBECTL="+harness.KubectlPath())
		Expect(err).NotTo(HaveOccurred(), out)
		Expect(kubectl("get", "--output=yaml", "-f", theirs)).To(Equal(before))
	})

	It("with make, also fails on such CRDs that kubectl has applied, client-side or server-side", func() {
		skipIfShort()
		removeInstallation()
		theirs := manifest(foreignCRD)
		DeferCleanup(func() { kubectl("delete", "--ignore-not-found", "-f", theirs) })
		for _, serverSide := range []string{"--server-side=false", "--server-side"} {
			By(serverSide)
			kubectl("apply", "-f", theirs, serverSide)
			kubectl("wait", "--for=condition=Established", "--timeout=5m", "-f", theirs)
			before := crds()
			Expect(before).To(HaveLen(1))

			for _, target := range []string{"install", "deploy"} {
				out, err := run("make", target, "KUBECTL="+harness.KubectlPath(), "DIST="+GinkgoT().TempDir())
				Expect(err).To(HaveOccurred(), target)
				Expect(out).To(ContainSubstring("Nothing was changed"))
				Expect(crds()).To(Equal(before))
			}
			kubectl("delete", "-f", theirs)
		}
	})

	DescribeTable("upgrades what the first release installed", func(flags ...string) {
		skipIfShort()
		removeInstallation()
		kubectl(append([]string{"apply", "-f", earlier()}, flags...)...)
		for _, way := range documentedWays() {
			out, err := run(way[0], way[1:]...)
			Expect(err).NotTo(HaveOccurred(), out)
			Expect(deployed(fixture.Namespace).Spec.Template.Spec.Containers[0].Image).To(Equal("machinist:next"))
		}
	},
		Entry("by a client-side apply"),
		Entry("by a server-side apply", "--server-side"),
	)
})

// earlier returns a file with the first release's workloads and admission objects, and CRDs whose schemas differ from today's.
func earlier() string {
	GinkgoHelper()
	released, err := os.ReadFile("testdata/first-release.yaml")
	Expect(err).NotTo(HaveOccurred())
	return manifest(strings.ReplaceAll(kubectl("kustomize", "config/crd"), "the standard object", "the usual object") + "---\n" + string(released))
}
