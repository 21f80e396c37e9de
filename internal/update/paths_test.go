package update

import (
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
)

var _ = Describe("Paths", func() {
	var m machine
	BeforeEach(func() { m = newMachine() })

	// during applies a config, lets check look at the host, and sees it undone exactly.
	during := func(check func(), items ...item) {
		GinkgoHelper()
		before, target := m.snapshot(), config("a", items...)
		m.update(target)
		Expect(m.planFor(target).Empty()).To(BeTrue())
		check()
		m.update(Target{})
		Expect(m.snapshot()).To(Equal(before))
	}

	It("get their modes whatever the umask, and take their new folders with them", func() {
		DeferCleanup(func(old int) { syscall.Umask(old) }, syscall.Umask(0o077))
		during(func() {
			Expect(m.snapshot()).To(And(
				HaveKeyWithValue("/etc/x", HavePrefix("drwxr-xr-x")),
				HaveKeyWithValue("/etc/x/y/plain", HavePrefix("-rw-r--r--")),
				HaveKeyWithValue("/etc/x/script", HavePrefix("-rwxr-x---")),
				HaveKeyWithValue("/opt", HavePrefix("drwx--x--x")),
			))
			Expect(os.Readlink(m.Path("/etc/localtime"))).To(Equal("/usr/share/zoneinfo/UTC"))
		}, file("/etc/x/y/plain", ""), file("/etc/x/script", "", mode(0o750)),
			directory("/opt", 0o711, false), link("/etc/localtime", "/usr/share/zoneinfo/UTC"))
	})

	It("get owners by name from the host's own accounts", func() {
		needRoot()
		during(func() {
			Expect(m.snapshot()).To(HaveKeyWithValue("/etc/motd", ContainSubstring(" 1000:1000 ")))
		}, file("/etc/motd", "", owner("core")))
	})

	It("refuses to give a file away without being root", func() {
		if os.Geteuid() == 0 {
			Skip("root can")
		}
		Expect(m.refusal(config("a", file("/etc/motd", "", owner("core"))))).To(MatchError(ContainSubstring("only root")))
	})

	It("restore a file of the OS with its bytes, mode and owner", func() {
		m.write("/usr/bin/tool", "shipped", 0o755)
		if os.Geteuid() == 0 {
			Expect(os.Chown(m.Path("/usr/bin/tool"), 7, 8)).To(Succeed())
		}
		Expect(os.Chmod(m.Path("/usr/bin/tool"), 0o755|os.ModeSetuid)).To(Succeed())
		during(func() { Expect(m.read("/usr/bin/tool")).To(Equal("ours")) }, file("/bin/tool", "ours"))
	})

	It("replace a symlink instead of writing through it", func() {
		m.symlink("/etc/issue", "motd")
		during(func() { Expect(m.read("/etc/motd")).NotTo(Equal("ours")) }, file("/etc/issue", "ours"))
	})

	It("take a link to a directory for that directory", func() {
		during(func() {
			Expect(os.Readlink(m.Path("/lib"))).To(Equal("usr/lib"))
			Expect(m.snapshot()).To(HaveKeyWithValue("/usr/lib", HavePrefix("drwxr-x---")))
		}, directory("/lib", 0o750, true))
	})

	It("keep the bytes of a file for which only a mode is given", func() {
		during(func() {
			Expect(m.snapshot()).To(HaveKeyWithValue("/etc/motd", And(HavePrefix("-rw-------"), ContainSubstring("simulated"))))
		}, file("/etc/motd", "", mode(0o600), func(f *types.File) { f.Contents = types.Resource{} }))
	})

	It("put a hand-edited drop-in right although both configs agree on it", func() {
		dropin := unit(types.Unit{Name: "kubelet.service", Dropins: []types.Dropin{{Name: "a.conf", Contents: new("[Unit]\n")}}})
		m.update(config("a", dropin))
		m.write(unitDir+"kubelet.service.d/a.conf", "edited", 0o644)
		m.update(config("b", dropin))
		Expect(m.read(unitDir + "kubelet.service.d/a.conf")).To(Equal("[Unit]\n"))
	})

	It("leave a folder of ours in which somebody else has put something", func() {
		m.update(config("a", file("/etc/x/y/ours", "")))
		m.write("/etc/x/theirs", "data", 0o644)
		m.update(Target{})
		Expect(m.read("/etc/x/theirs")).To(Equal("data"))
		Expect(m.Path("/etc/x/y")).NotTo(BeAnExistingFile())
		Expect(m.planFor(Target{}).Empty()).To(BeTrue())
	})

	It("restore an original whose folder has been deleted", func() {
		m.write("/etc/x/conf", "shipped", 0o644)
		during(func() { Expect(os.RemoveAll(m.Path("/etc/x"))).To(Succeed()) }, file("/etc/x/conf", "ours"))
	})

	It("never restore a damaged original", func() {
		digest := change.Digest([]byte(m.read("/etc/motd")))
		m.update(config("a", file("/etc/motd", "ours")))
		m.write(change.StateDir+"/originals/"+digest, "rotten", 0o600)
		Expect(m.open(Target{})).To(MatchError(ContainSubstring("damaged")))
		Expect(m.read("/etc/motd")).To(Equal("ours"))
	})

	It("unmask a unit that the host masked, and treat empty contents as a shipped unit", func() {
		m.symlink(unitDir+"chrony.service", "/dev/null")
		during(func() {
			Expect(m.snapshot()).NotTo(HaveKey(unitDir + "chrony.service"))
			Expect(os.Readlink(m.Path(wantsDir + "chrony.service"))).To(Equal("/usr/lib/systemd/system/chrony.service"))
		}, unit(types.Unit{Name: "chrony.service", Contents: new(""), Mask: new(false), Enabled: new(true)}))
	})

	It("mask and disable units that the OS ships", func() {
		during(func() {
			Expect(os.Readlink(m.Path(unitDir + "chrony.service"))).To(Equal("/dev/null"))
			Expect(m.snapshot()).NotTo(Or(HaveKey(wantsDir+"ssh.service"), HaveKey(unitDir+"sshd.service")))
		}, unit(types.Unit{Name: "chrony.service", Mask: new(true), Enabled: new(true)}),
			unit(types.Unit{Name: "ssh.service", Enabled: new(false)}))
	})

	It("need no change for units that are as the config wants them", func() {
		Expect(m.planFor(config("a",
			unit(types.Unit{Name: "ssh.service", Enabled: new(true), Mask: new(false)}),
			unit(types.Unit{Name: "missing.service", Enabled: new(false)}),
		)).Empty()).To(BeTrue())
	})

	Describe("containment", func() {
		It("resolves absolute and climbing symlinks inside the root", func() {
			outside := GinkgoT().TempDir()
			m.symlink("/etc/absolute", outside)
			m.symlink("/etc/climbing", strings.Repeat("../", 20)+outside)
			during(func() {
				Expect(m.read(outside+"/a") + m.read(outside+"/b")).To(Equal("ab"))
				Expect(os.ReadDir(outside)).To(BeEmpty())
			}, file("/etc/absolute/a", "a"), file("/etc/climbing/b", "b"))
		})

		It("does not follow a symlink in a user's home", func() {
			needRoot()
			m.symlink("/home/core/.config", "/etc")
			Expect(os.Chown(m.Path("/home/core"), 1000, 1000)).To(Succeed())
			Expect(m.refusal(config("a", file("/home/core/.config/motd", "x")))).To(MatchError(ContainSubstring("ordinary user")))
		})

		It("is not redirected by a symlink that appears in mid-update", func() {
			m.write("/home/core/app/sub/motd", "theirs", 0o644)
			m.write("/etc/sub/motd", "safe", 0o644)
			m.SetHook(func(op host.Op) error {
				if op == (host.Op{Kind: host.OpRename, Path: "/home/core/app/sub/motd"}) {
					m.SetHook(nil)
					Expect(os.Rename(m.Path("/home/core/app"), m.Path("/home/core/moved"))).To(Succeed())
					m.symlink("/home/core/app", "../../etc")
				}
				return nil
			})
			Expect(m.open(config("a", file("/home/core/app/sub/motd", "x"), file("/home/core/app/new", "")))).NotTo(Succeed())
			Expect(m.read("/etc/sub/motd")).To(Equal("safe"))
			Expect(m.Path("/etc/new")).NotTo(BeAnExistingFile())
			Expect(m.status().Trial).To(BeNil())
		})

		for _, reserved := range []string{
			"/proc/sys/x", "/sys/x", "/dev/x", "/run/machine-config-daemon-force", change.StateDir + "/state.json",
		} {
			It("refuses "+reserved+", also through a symlink", func() {
				Expect(m.refusal(config("a", file(reserved, ""))).Permanent).To(BeTrue())
				m.symlink("/etc/door", "/")
				Expect(m.refusal(config("a", file("/etc/door"+reserved, "")))).To(And(
					MatchError(ContainSubstring("leads to %q", reserved)), HaveField("Permanent", false)))
			})
		}

		It("guards the state where it really is, and the way there", func() {
			Expect(os.Remove(m.Path("/var/lib"))).To(Succeed())
			m.symlink("/var/lib", "/data/lib")
			m.symlink("/data", "/opt")
			Expect(m.refusal(config("a", file("/opt/lib/machinist/x", "")))).To(MatchError(ContainSubstring("belongs to Machinist")))
			Expect(m.refusal(config("a", link("/data", "/home")))).To(MatchError(ContainSubstring("belongs to Machinist")))
		})
	})

	It("refuses a read-only path in the plan", func() {
		m.SetHook(func(op host.Op) error {
			if op.Kind != host.OpRead && strings.HasPrefix(op.Path, "/usr") {
				return syscall.EROFS
			}
			return nil
		})
		Expect(m.refusal(config("a", file("/usr/share/x", "")))).To(MatchError(ContainSubstring("read-only file system")))
	})

	It("refuses to write unlabelled files where SELinux is on", func() {
		m.write("/sys/fs/selinux/enforce", "1", 0o644)
		Expect(m.refusal(config("a", file("/etc/x", "")))).To(MatchError(ContainSubstring("matchpathcon")))
	})

	It("may mount beside the state, and change the options of what holds it", func() {
		m.write("/etc/fstab", "/dev/b /var ext4 defaults\n", 0o644)
		Expect(m.open(config("a", file("/etc/fstab", "/dev/b /var ext4 noatime\n/dev/c /var/lib/kubelet xfs defaults\n"),
			unit(types.Unit{Name: "var-lib-containers.mount", Contents: new("[Mount]\n")})))).To(Succeed())
	})

	It("refuses a kernel argument that masks the guard", func() {
		target := config("a")
		target.Spec.KernelArguments = []string{"systemd.mask=machinist-guard.service"}
		Expect(m.refusal(target)).To(MatchError(ContainSubstring("must be able to undo any config")))
	})

	DescribeTable("are refused before the drain", func(bad item, reason string, permanent bool) {
		Expect(syscall.Mkfifo(m.Path("/etc/pipe"), 0o600)).To(Succeed())
		m.symlink("/etc/loop", "loop")
		m.symlink("/etc/latin1", "caf\xe9")
		m.symlink(unitDir+"chrony.service", "/dev/null")
		refused := m.refusal(config("a", file("/usr/lib/x", "secret"), bad))
		Expect(refused).To(MatchError(ContainSubstring(reason)))
		Expect(refused.Permanent).To(Equal(permanent))
		Expect(m.planFor(Target{}).Empty()).To(BeTrue())
	},
		func(_ item, reason string, _ bool) string { return fmt.Sprintf("saying %q", reason) },
		Entry(nil, file("/etc/motd/x", ""), `"/etc/motd" is not a directory`, false),
		Entry(nil, file("/opt", ""), "has a directory there", false),
		Entry(nil, directory("/etc/motd", 0o755, false), "set overwrite", false),
		Entry(nil, file("/etc/pipe", ""), "pipe", false),
		Entry(nil, file("/etc/loop/x", ""), "loop of symlinks", false),
		Entry(nil, file("/etc/latin1", ""), "UTF-8", false),
		Entry(nil, file("/lib/x", "other"), "also wants something else", false),
		Entry(nil, file("/etc/x", "", owner("ghost")), `"ghost" is not in the host's /etc/passwd`, false),
		Entry(nil, file("/etc/"+strings.Repeat("x", 256), ""), "255 bytes", true),
		Entry(nil, link("/var", "/opt"), "belongs to Machinist", true),
		Entry(nil, unit(types.Unit{Name: "machinist-guard.service", Mask: new(true)}), "machinist-guard.service belongs", true),
		Entry(nil, file("/run/systemd/system/machinist-guard.service.d/a.conf", ""), "machinist-guard belongs", true),
		Entry(nil, link(unitDir+"emergency.target.wants", "/opt"), "wants/machinist-guard.service belongs", true),
		Entry(nil, file(unitDir+"service.d/a.conf", ""), "every service", true),
		Entry(nil, file("/lib/systemd/system/machinist-.service.d/a.conf", ""), "name the services", true),
		Entry(nil, unit(types.Unit{Name: "a.service", Contents: new("[Unit]\nConflicts=machinist-guard.service\n")}), "may not refer", true),
		Entry(nil, unit(types.Unit{Name: "var-lib.mount", Contents: new("[Mount]\n")}), "mount over /var/lib/machinist", true),
		Entry(nil, file(unitDir+"var-lib-machinist-guard.automount", ""), "it would mount over", true),
		Entry(nil, file("/etc/fstab", "tmpfs /var/lib/ tmpfs defaults"), "what is mounted at or above", false),
		Entry(nil, unit(types.Unit{Name: "missing.service", Enabled: new(true)}), "no such unit", false),
		Entry(nil, unit(types.Unit{Name: "chrony.service", Enabled: new(true)}), "masks it", false),
		Entry(nil, unit(types.Unit{Name: "a@.service", Enabled: new(true), Contents: new(service)}), "enable an instance", false),
		Entry(nil, unit(types.Unit{
			Name: "a.service", Enabled: new(true), Contents: new("[Install]\nWantedBy=../../../x.target\n"),
		}), "invalid unit name", false),
		Entry(nil, unit(types.Unit{
			Name: "a.service", Enabled: new(true), Contents: new("[Install]\nAlias=sshd.service\n"),
		}), "another unit's name", false),
	)
})
