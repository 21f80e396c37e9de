package cli

import (
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/test/fixture"
)

var _ = Describe("No command quotes a secret", func() {
	save := func(text string) string {
		name := filepath.Join(GinkgoT().TempDir(), "in.yaml")
		Expect(os.WriteFile(name, []byte(text), 0o600)).To(Succeed())
		return name
	}
	// outputs leaves out what render prints as its result.
	outputs := func(want int, text string) (all []string) {
		GinkgoHelper()
		input, sound, root := save(text), save(manifestOf("sound", fixture.File("/etc/a", ""))), GinkgoT().TempDir()
		for _, command := range [][]string{
			{"validate", "-f", input}, {"render", "-o", "ignition", "-f", input}, {"apply", "--root", root, "-f", input},
			{"plan", "--from", sound, "-f", input}, {"plan", "--from", input, "-o", "json"},
		} {
			status, out, said := invoke(append(command, "-f", sound)...)
			Expect(status).To(Equal(want), "%s: %s", command, said)
			if command[0] != "render" {
				said += out
			}
			all = append(all, said)
		}
		_, out, said := invoke("revert", "--root", root)
		Expect(out + said).NotTo(ContainSubstring(fixture.Secret))
		return all
	}
	silent := Not(ContainSubstring(fixture.Secret))

	for _, input := range append(fixture.MalformedObjects(), fixture.MalformedFiles()...) {
		It("in "+input.What, func() {
			Expect(input.Text).To(ContainSubstring(fixture.Secret))
			Expect(outputs(exitFailed, input.Text)).To(HaveEach(And(silent, ContainSubstring(input.Names))))
		})
	}

	It("in a sound config", func() {
		text := strings.ReplaceAll(`{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig,
  metadata: {name: a, labels: {machineconfiguration.openshift.io/role: worker}},
  spec: {kernelArguments: [key=SECRET, key=SECRET], config: {ignition: {version: 3.5.0},
    storage: {files: [{path: /etc/b, contents: {source: "data:,SECRET"}}]},
    systemd: {units: [{name: a.service, contents: "# SECRET", dropins: [{name: a.conf, contents: "# SECRET"}]}]}}}}`, "SECRET", fixture.Secret)
		Expect(outputs(exitOK, text)).To(And(HaveEach(silent), ContainElement(ContainSubstring(`cannot repeat "key=<masked>"`))))
	})

	It("in a URL that is given as a file", func() {
		url := "https://example.com/a.yaml?token=" + fixture.Secret
		for _, command := range [][]string{{"validate", "-f", url}, {"plan", "-f", "-", "--from", url}} {
			_, _, said := invoke(command...)
			Expect(said).To(And(silent, ContainSubstring("takes no URL")))
		}
	})

	It("in the proxy of a kubeconfig", func() {
		kubeconfig := save(`{apiVersion: v1, kind: Config, current-context: a,
  contexts: [{name: a, context: {cluster: a}}],
  clusters: [{name: a, cluster: {server: "https://cluster.invalid", proxy-url: "htp://me:` + fixture.Secret + `@proxy.invalid"}}]}`)
		for _, command := range []string{"status", "manager"} {
			_, _, said := invoke(command, "--kubeconfig", kubeconfig)
			Expect(said).To(And(silent, ContainSubstring("proxy-url")), command)
		}
	})
})
