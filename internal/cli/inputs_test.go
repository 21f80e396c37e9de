package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/internal/rollout/preview"
	"github.com/machinist-dev/machinist/test/fixture"
)

// invoke runs a command line with no standard input.
func invoke(args ...string) (status int, stdout, stderr string) {
	var out, err strings.Builder
	status = Run(GinkgoT().Context(), args, Streams{In: strings.NewReader(""), Out: &out, Err: &err})
	return status, out.String(), err.String()
}

var _ = Describe("A folder of manifests", func() {
	var dir, root, alone, b string
	put := func(name, text string) string {
		GinkgoHelper()
		name = filepath.Join(dir, name)
		Expect(os.MkdirAll(filepath.Dir(name), 0o700)).To(Succeed())
		Expect(os.WriteFile(name, []byte(text), 0o600)).To(Succeed())
		return name
	}
	BeforeEach(func() {
		dir, root = GinkgoT().TempDir(), GinkgoT().TempDir()
		alone, b = put("a.yaml", manifestOf("a", fixture.File("/etc/a", "a"))), manifestOf("b", fixture.File("/etc/b", "b"))
	})
	commands := func(flags ...string) (all [][]string) {
		for _, command := range [][]string{
			{"validate", "-f", dir}, {"render", "-f", dir}, {"apply", "--root", root, "-f", dir},
			{"plan", "--from", alone, "-f", dir}, {"plan", "--from", dir, "-f", alone},
		} {
			all = append(all, append(command, flags...))
		}
		return all
	}

	DescribeTable("is refused by every command, and strips nothing, if one file", func(name, text string) {
		put(name, b)
		status, _, said := invoke("apply", "-R", "--root", root, "-f", dir)
		Expect(status).To(BeZero(), said)
		put(name, text)
		for _, command := range commands("-R") {
			status, _, said := invoke(command...)
			Expect(status).To(Equal(exitFailed), "%s", command)
			Expect(said).To(ContainSubstring(name + ": holds no object"))
		}
		Expect(root + "/etc/b").To(BeARegularFile())
	},
		Entry("is empty", "b.yaml", ""),
		Entry("is empty, in a subfolder", "more/b.json", "\n"),
		Entry("has only comments and separators", "b.yml", "\ufeff---\n# kind: MachineConfig\n---\n"),
		Entry("is null", "b.json", "null"),
		Entry("is an empty list", "b.yaml", "{apiVersion: v1, kind: List, items: []}"),
	)

	DescribeTable("has every command name", func(name, saying string, read bool, flags ...string) {
		put(name, b)
		for _, command := range commands(flags...) {
			status, _, said := invoke(command...)
			Expect(status).To(BeZero(), said)
			Expect(strings.ReplaceAll(said, dir+"/", "")).To(ContainSubstring(saying))
		}
		_, err := os.Stat(root + "/etc/b")
		Expect(err == nil).To(Equal(read))
	},
		Entry("an extension in upper case", "b.YAML", "b.YAML is read here, but kubectl would skip it", true),
		Entry("a backup", "b.yaml.bak", "skipped b.yaml.bak;", false),
		Entry("a file with no extension", "b", "skipped b;", false),
		Entry("such a file in a subfolder", "more/b.yaml~", "skipped more/b.yaml~;", false, "-R"),
		Entry("a subfolder", "more/b.yaml", "skipped the folder more;", false),
		Entry("a hidden subfolder", ".more/b.yaml", "skipped the hidden folder .more;", false, "-R"),
	)

	It("has its skipped files among the warnings that validate counts and plan lists", func() {
		put("b.txt", b)
		_, out, _ := invoke("validate", "-f", dir)
		Expect(out).To(HaveSuffix("1 warning.\n"))
		var report preview.Report
		_, out, _ = invoke("plan", "--from", dir, "-f", dir, "-o", "json")
		Expect(json.Unmarshal([]byte(out), &report)).To(Succeed())
		Expect(report.Warnings).To(HaveExactElements(ContainSubstring("b.txt"), ContainSubstring("b.txt")))
	})

	It("does not call a file skipped that has a -f of its own", func() {
		_, out, _ := invoke("validate", "-f", dir, "-f", put("b.txt", b))
		Expect(out).To(Equal("Checked 2 objects: no errors, 0 warnings.\n"))
	})
})
