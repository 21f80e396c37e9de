package configdiff_test

import (
	"testing"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/configdiff"
	"github.com/machinist-dev/machinist/test/fixture"
)

func TestConfigDiff(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "ConfigDiff")
}

type spec = mcfgv1.MachineConfigSpec

func fileWithMode(path string, mode int, contents string) spec {
	return fixture.Spec(fixture.File(path, contents), func(c *types.Config) { c.Storage.Files[0].Mode = &mode })
}

func file(path, contents string) spec { return fileWithMode(path, 0o644, contents) }

func only(from, to spec, showSecrets bool) configdiff.Entry {
	GinkgoHelper()
	entries, err := configdiff.Of(from, to, showSecrets)
	Expect(err).NotTo(HaveOccurred())
	Expect(entries).To(HaveLen(1))
	return entries[0]
}

var _ = Describe("A diff", func() {
	DescribeTable("is of what is decoded", func(from, to spec, change configdiff.Change, unified string) {
		Expect(only(from, to, false)).To(And(HaveField("Change", change), HaveField("Unified", unified), HaveField("Masked", false)))
	},
		Entry("for a file", file("/etc/a", "x y\n1\n"), file("/etc/a", "x y\n2\n"), configdiff.Modified,
			"--- /etc/a (file, mode 0644)\n+++ /etc/a (file, mode 0644)\n@@ -1,2 +1,2 @@\n x y\n-1\n+2\n"),
		Entry("for a mode alone", file("/etc/a", "1"), fileWithMode("/etc/a", 0o600, "1"), configdiff.Modified,
			"--- /etc/a (file, mode 0644)\n+++ /etc/a (file, mode 0600)\n"),
		Entry("for an empty file that goes", file("/etc/a", ""), spec{}, configdiff.Removed, "--- /etc/a (file, mode 0644)\n+++ /dev/null\n"),
		Entry("for a unit", fixture.Spec(fixture.Unit("a.service", "[Unit]\n")), fixture.Spec(fixture.Unit("a.service", "[Service]\n")), configdiff.Modified,
			"--- /etc/systemd/system/a.service (file)\n+++ /etc/systemd/system/a.service (file)\n@@ -1 +1 @@\n-[Unit]\n+[Service]\n"),
		Entry("for a unit of the host's", spec{}, fixture.Spec(func(c *types.Config) { c.Systemd.Units = []types.Unit{{Name: "a.service", Enabled: new(false)}} }),
			configdiff.Added, "--- /dev/null\n+++ unit a.service\n@@ -0,0 +1 @@\n+enabled: false\n"),
		Entry("for kernel arguments", spec{KernelArguments: []string{"a b"}}, spec{KernelArguments: []string{"a", "c=1"}}, configdiff.Modified,
			"--- kernelArguments\n+++ kernelArguments\n@@ -1,2 +1,2 @@\n a\n-b\n+c=1\n"),
		Entry("for extensions", spec{}, spec{Extensions: []string{"b", "a", "b"}}, configdiff.Added, "--- /dev/null\n+++ extensions\n@@ -0,0 +1,2 @@\n+a\n+b\n"),
		Entry("for an image", spec{}, spec{OSImageURL: "r.example:5000/os@sha256:00"}, configdiff.Added,
			"--- /dev/null\n+++ osImageURL\n@@ -0,0 +1 @@\n+r.example:5000/os@sha256:00\n"),
		Entry("for sshd's settings", spec{}, file("/etc/ssh/sshd_config", "PasswordAuthentication no\n"), configdiff.Added,
			"--- /dev/null\n+++ /etc/ssh/sshd_config (file, mode 0644)\n@@ -0,0 +1 @@\n+PasswordAuthentication no\n"),
	)

	in := func(path, before, after string) func(string) spec {
		return func(secret string) spec { return file(path, before+secret+after) }
	}
	DescribeTable("masks a secret that comes, changes or goes, unless asked", func(with func(secret string) spec) {
		const one, two = "hunter2hunter2", "swordfishswordfish"
		for _, pair := range [][2]spec{{{}, with(one)}, {with(one), with(two)}, {with(one), {}}} {
			Expect(only(pair[0], pair[1], false)).To(And(
				HaveField("Masked", true), HaveField("Unified", Not(MatchRegexp("hunter2|swordfish")))))
			Expect(only(pair[0], pair[1], true)).To(And(HaveField("Masked", false), HaveField("Unified", ContainSubstring(one))))
		}
	},
		Entry("by mode", func(s string) spec { return fileWithMode("/etc/a", 0o640, s) }),
		Entry("by path", in("/etc/app/tls.key", "", "")),
		Entry("in the pull secret, whatever its mode", in("/var/lib/kubelet/config.json", "", "")),
		Entry("in a private key", in("/etc/a", "-----BEGIN EC PRIVATE KEY-----\n", "\n")),
		Entry("in a block of YAML", in("/etc/a", "password: |\r\n  ", "\n")),
		Entry("in a kubelet's headers", func(s string) spec {
			return fileWithMode("/etc/machinist/kubeletconfigs/1-a", 0o600, "staticPodURLHeader: {a: ["+s+"]}")
		}),
		Entry("in a setting", in("/etc/a", `  "api_key" : "`, "\",\n")),
		Entry("in a flag", in("/etc/a", "agent --join-token ", "\n")),
		Entry("in a container's env", in("/etc/a", "- name: DB_PASSWORD\n  value: ", "\n")),
		Entry("in a container's env, value first", in("/etc/a", "- value: ", "\n  name: DB_PASSWORD\n")),
		Entry("in a container's env, as JSON", in("/etc/a", `{"name": "API_TOKEN", "value": "`, `"}`)),
		Entry("in the item after a flag", in("/etc/a", "- --token\n- ", "\n")),
		Entry("in the item after a flag, on one line", in("/etc/a", `["--token","`, `"]`)),
		Entry("on the line after a flag", in("/etc/a", "agent --token \\\n  ", "\n")),
		Entry("on the line after curl's -u", in("/etc/a", "curl -u \\\n  admin:", "\n")),
		Entry("after a flag with one dash", in("/etc/a", "agent -token ", "\n")),
		Entry("in curl's login", in("/etc/a", "curl -u admin:", " https://example.com\n")),
		Entry("in curl's login, spelt out", in("/etc/a", "curl --user='admin:", "'\n")),
		Entry("in the input of chpasswd", in("/etc/a", "echo 'root:", "' | chpasswd\n")),
		Entry("in the input of passwd", in("/etc/a", "echo ", " | passwd --stdin root\n")),
		Entry("in an activation key", in("/etc/a", "register --activationkey=", "\n")),
		Entry("in kubeadm's certificate key", in("/etc/a", "kubeadm join --certificate-key ", "\n")),
		Entry("in a variable for a key", in("/etc/a", "ENCRYPTION_KEY=", "\n")),
		Entry("in a variable for a password", in("/etc/a", "DB_PWD=", "\n")),
		Entry("in keepalived's settings", in("/etc/a", "  auth_pass ", "\n")),
		Entry("in a netrc of another name", in("/etc/a", "machine x login y password ", "\n")),
		Entry("in a proxy's URL", in("/etc/a", `Environment="HTTP_PROXY=http://me:p@/`, `@proxy:3128"`)),
		Entry("in a proxy with no scheme", in("/etc/a", "proxy=me:", "@proxy\n")),
		Entry("in a script's hash", in("/etc/a", "usermod -p '$6$salt$", "' me\n")),
		Entry("in a kernel argument", func(s string) spec { return spec{KernelArguments: []string{"rd.iscsi.password=" + s}} }),
		Entry("in a user's hash, of any form", func(s string) spec {
			return fixture.Spec(func(c *types.Config) { c.Passwd.Users = []types.PasswdUser{{Name: "me", PasswordHash: &s}} })
		}),
		Entry("in a group's hash", func(s string) spec {
			return fixture.Spec(func(c *types.Config) { c.Passwd.Groups = []types.PasswdGroup{{Name: "us", PasswordHash: &s}} })
		}),
	)

	DescribeTable("shows what only resembles a secret", func(line string) {
		Expect(only(spec{}, file("/etc/a", line+"\n"), false).Masked).To(BeFalse())
	},
		Entry(nil, "- name: DB_PASSWORD\n  valueFrom: {}"),
		Entry(nil, "- name: LEVEL\n  value: debug"),
		Entry(nil, "podman run -u 1000:1000 image"),
		Entry(nil, "journalctl -u kubelet"),
		Entry(nil, "-w /etc/passwd -p wa"),
		Entry(nil, "auth required pam_env.so"),
		Entry(nil, "gpgkey=https://example.com/gpg"),
	)

	It("masks both sides if one is secret", func() {
		open, closed := file("/etc/a", "hunter2 a"), fileWithMode("/etc/a", 0o600, "hunter2 b")
		Expect([]configdiff.Entry{only(open, closed, false), only(closed, open, false)}).
			To(HaveEach(HaveField("Unified", HaveSuffix(")\n@@ contents masked: mode 0600 @@\n"))))
	})

	It("masks the lines around a change too, and shows the change", func() {
		Expect(only(file("/etc/a", "token=hunter2\n1\n"), file("/etc/a", "token=hunter2\n2\n"), false).Unified).
			To(HaveSuffix(" token=<masked>\n-1\n+2\n"))
	})

	It("masks a file in a directory that is closed to others", func() {
		dir := func(c *types.Config) {
			c.Storage.Directories = []types.Directory{{Node: types.Node{Path: "/etc/app"}, DirectoryEmbedded1: types.DirectoryEmbedded1{Mode: new(0o700)}}}
		}
		Expect(only(fixture.Spec(dir), fixture.Spec(dir, fixture.File("/etc/app/sub/a", "hunter2")), false).Unified).
			To(HaveSuffix(")\n@@ contents masked: its directory's mode @@\n"))
	})

	It("never shows binary contents", func() {
		Expect(only(file("/etc/a", "\x00\xff"), file("/etc/a", "text"), true).Unified).To(HaveSuffix(")\n@@ contents masked: binary @@\n"))
	})
})
