package diff_test

import (
	"testing"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/diff"
	"github.com/machinist-dev/machinist/test/fixture"
)

func TestDiff(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Diff")
}

type spec = mcfgv1.MachineConfigSpec

func fileWithMode(path string, mode int, contents string) spec {
	return fixture.Spec(fixture.File(path, contents), func(c *types.Config) { c.Storage.Files[0].Mode = &mode })
}

func file(path, contents string) spec { return fileWithMode(path, 0o644, contents) }

func only(from, to spec, detail diff.Detail) diff.Entry {
	GinkgoHelper()
	entries, err := diff.Of(from, to, detail)
	Expect(err).NotTo(HaveOccurred())
	Expect(entries).To(HaveLen(1))
	return entries[0]
}

var _ = Describe("A diff", func() {
	DescribeTable("is of what is decoded", func(from, to spec, change diff.Change, unified string) {
		Expect(only(from, to, diff.Contents)).To(And(HaveField("Change", change), HaveField("Unified", unified), HaveField("Masked", false)))
	},
		Entry("for a file", file("/etc/a", "x y\n1\n"), file("/etc/a", "x y\n2\n"), diff.Modified,
			"--- /etc/a (file, mode 0644)\n+++ /etc/a (file, mode 0644)\n@@ -1,2 +1,2 @@\n x y\n-1\n+2\n"),
		Entry("for a mode alone", file("/etc/a", "1"), fileWithMode("/etc/a", 0o600, "1"), diff.Modified,
			"--- /etc/a (file, mode 0644)\n+++ /etc/a (file, mode 0600)\n"),
		Entry("for an empty file that goes", file("/etc/a", ""), spec{}, diff.Removed, "--- /etc/a (file, mode 0644)\n+++ /dev/null\n"),
		Entry("for a unit", fixture.Spec(fixture.Unit("a.service", "[Unit]\n")), fixture.Spec(fixture.Unit("a.service", "[Service]\n")), diff.Modified,
			"--- /etc/systemd/system/a.service (file)\n+++ /etc/systemd/system/a.service (file)\n@@ -1 +1 @@\n-[Unit]\n+[Service]\n"),
		Entry("for a unit of the host's", spec{}, fixture.Spec(func(c *types.Config) { c.Systemd.Units = []types.Unit{{Name: "a.service", Enabled: new(false)}} }),
			diff.Added, "--- /dev/null\n+++ unit a.service\n@@ -0,0 +1 @@\n+enabled: false\n"),
		Entry("for kernel arguments", spec{KernelArguments: []string{"a b"}}, spec{KernelArguments: []string{"a", "c=1"}}, diff.Modified,
			"--- kernelArguments\n+++ kernelArguments\n@@ -1,2 +1,2 @@\n a\n-b\n+c=1\n"),
		Entry("for extensions", spec{}, spec{Extensions: []string{"b", "a", "b"}}, diff.Added, "--- /dev/null\n+++ extensions\n@@ -0,0 +1,2 @@\n+a\n+b\n"),
		Entry("for an image", spec{}, spec{OSImageURL: "r.example:5000/os@sha256:00"}, diff.Added,
			"--- /dev/null\n+++ osImageURL\n@@ -0,0 +1 @@\n+r.example:5000/os@sha256:00\n"),
		Entry("for sshd's settings", spec{}, file("/etc/ssh/sshd_config", "PasswordAuthentication no\n"), diff.Added,
			"--- /dev/null\n+++ /etc/ssh/sshd_config (file, mode 0644)\n@@ -0,0 +1 @@\n+PasswordAuthentication no\n"),
	)

	in := func(before, after string) func(string) spec {
		return func(secret string) spec { return file("/etc/a", before+secret+after) }
	}
	user := func(with func(string) types.PasswdUser) func(string) spec {
		return func(s string) spec {
			return fixture.Spec(func(c *types.Config) { c.Passwd.Users = []types.PasswdUser{with(s)} })
		}
	}
	shows := func(from diff.Detail, with func(text string) spec) {
		const one, two = "hunter2hunter2", "swordfishswordfish"
		for _, pair := range [][2]spec{{{}, with(one)}, {with(one), with(two)}, {with(one), {}}} {
			for detail := range diff.Secrets + 1 {
				want := And(HaveField("Masked", true), HaveField("Unified", Not(MatchRegexp("hunter2|swordfish"))))
				if detail >= from {
					want = And(HaveField("Masked", false), HaveField("Unified", ContainSubstring(one)))
				}
				Expect(only(pair[0], pair[1], detail)).To(want, "with detail %d", detail)
			}
		}
	}
	DescribeTable("shows only among contents", func(with func(string) spec) { shows(diff.Contents, with) },
		Entry("a file", in("", "")),
		Entry("a file, whatever it is called and looks like", func(s string) spec { return file("/etc/secret.key", "password: "+s) }),
		Entry("a unit", func(s string) spec {
			return fixture.Spec(func(c *types.Config) {
				c.Systemd.Units = []types.Unit{{Name: "a.service", Contents: new("[Service]\nExecStart=a " + s)}}
			})
		}),
		Entry("a drop-in", func(s string) spec {
			return fixture.Spec(func(c *types.Config) {
				c.Systemd.Units = []types.Unit{{Name: "a.service", Dropins: []types.Dropin{{Name: "a.conf", Contents: new("[Service]\nEnvironment=A=" + s)}}}}
			})
		}),
		Entry("a kernel argument's value", func(s string) spec { return spec{KernelArguments: []string{`a="b ` + s + `"`}} }),
		Entry("a value that lacks its quotes", func(s string) spec { return spec{KernelArguments: []string{"a=b " + s}} }),
		Entry("a value in single quotes", func(s string) spec { return spec{KernelArguments: []string{"a='b " + s + "=c d'"}} }),
		Entry("a kernel argument with a colon for its =", func(s string) spec { return spec{KernelArguments: []string{"a:" + s}} }),
		Entry("a kernel argument of Ignition's", func(s string) spec {
			return fixture.Spec(func(c *types.Config) {
				c.KernelArguments.ShouldExist = []types.KernelArgument{types.KernelArgument("a=" + s)}
			})
		}),
		Entry("an SSH key", user(func(s string) types.PasswdUser {
			return types.PasswdUser{Name: "me", SSHAuthorizedKeys: []types.SSHAuthorizedKey{types.SSHAuthorizedKey(s)}}
		})),
		Entry("the image of extensions", func(s string) spec { return spec{BaseOSExtensionsContainerImage: "me:" + s + "@r.example/a"} }),
	)

	DescribeTable("shows only among secrets", func(with func(string) spec) { shows(diff.Secrets, with) },
		Entry("a file that others may not read", func(s string) spec { return fileWithMode("/etc/a", 0o640, s) }),
		Entry("a kubelet's settings", func(s string) spec { return fileWithMode("/etc/machinist/kubeletconfigs/1-a", 0o600, "a: "+s) }),
		Entry("a hash in a script", in("usermod -p '$6$salt$", "' me\n")),
		Entry("a hash with escaped dollar signs", in(`usermod -p \$y\$j9T\$salt\$`, " me\n")),
		Entry("GRUB's hash", in("password_pbkdf2 root grub.pbkdf2.sha512.10000.", "\n")),
		Entry("a hash in a kernel argument", func(s string) spec { return spec{KernelArguments: []string{"a=$6$salt$" + s}} }),
		Entry("a user's hash, of any form", user(func(s string) types.PasswdUser { return types.PasswdUser{Name: "me", PasswordHash: &s} })),
		Entry("a group's hash", func(s string) spec {
			return fixture.Spec(func(c *types.Config) { c.Passwd.Groups = []types.PasswdGroup{{Name: "us", PasswordHash: &s}} })
		}),
	)

	It("names the kernel arguments whose masked values change", func() {
		Expect(only(spec{KernelArguments: []string{"a b=1 c=1"}}, spec{KernelArguments: []string{"a b=1 c=2"}}, diff.Names).Unified).
			To(HaveSuffix("@@ -1,3 +1,3 @@\n a\n b=<masked>\n-c=<masked>\n+c=<masked>\n"))
	})

	It("masks both sides if one is private", func() {
		open, closed := file("/etc/a", "hunter2 a"), fileWithMode("/etc/a", 0o600, "hunter2 b")
		Expect([]diff.Entry{only(open, closed, diff.Contents), only(closed, open, diff.Contents)}).
			To(HaveEach(HaveField("Unified", HaveSuffix(")\n@@ contents masked: mode 0600 @@\n"))))
	})

	It("masks the lines around a change too", func() {
		Expect(only(file("/etc/a", "$6$a$hunter2\n1\n"), file("/etc/a", "$6$a$hunter2\n2\n"), diff.Contents).Unified).
			To(HaveSuffix(" <masked>\n-1\n+2\n"))
	})

	It("masks a file in a directory that is closed to others", func() {
		dir := func(c *types.Config) {
			c.Storage.Directories = []types.Directory{{Node: types.Node{Path: "/etc/app"}, DirectoryEmbedded1: types.DirectoryEmbedded1{Mode: new(0o700)}}}
		}
		Expect(only(fixture.Spec(dir), fixture.Spec(dir, fixture.File("/etc/app/sub/a", "hunter2")), diff.Contents).Unified).
			To(HaveSuffix(")\n@@ contents masked: its directory's mode @@\n"))
	})

	It("never shows binary contents", func() {
		Expect(only(file("/etc/a", "\x00\xff"), file("/etc/a", "text"), diff.Secrets).Unified).To(HaveSuffix(")\n@@ contents masked: binary @@\n"))
	})
})
