package update

import (
	"os"
	"strings"
	"syscall"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/test/simhost"
)

// modeOnly is an entry with no contents.
func modeOnly(name string, bits int, edits ...func(*types.File)) item {
	return file(name, "", append(edits, mode(bits), func(f *types.File) { f.Contents = types.Resource{} })...)
}

func (m machine) stat(name string) os.FileInfo {
	GinkgoHelper()
	info, err := os.Lstat(m.Path(name))
	m.Expect(err).NotTo(HaveOccurred())
	return info
}

func (m machine) drifts() []change.Drift {
	GinkgoHelper()
	found, err := m.Inspect(m.ctx, func([]string) {})
	m.Expect(err).NotTo(HaveOccurred())
	return found.Drifts
}

var _ = Describe("An entry with no contents", func() {
	const log = "/var/log/app.log"
	var m machine
	BeforeEach(func() { m = newMachine() })

	It("follows a symlink, and the symlink's changes", func() {
		m.write("/run/resolve/a.conf", "nameserver a", 0o644)
		m.write("/run/resolve/b.conf", "nameserver b", 0o644)
		m.symlink("/etc/resolv.conf", "../run/resolve/a.conf")
		target := config("a", modeOnly("/etc/resolv.conf", 0o600))
		m.update(target)
		Expect(m.read("/etc/resolv.conf")).To(Equal("nameserver a"))
		Expect(m.stat("/run/resolve/a.conf").Mode()).To(BeEquivalentTo(0o600))
		Expect(m.drifts()).To(BeEmpty())

		Expect(os.Remove(m.Path("/etc/resolv.conf"))).To(Succeed())
		m.symlink("/etc/resolv.conf", "../run/resolve/b.conf")
		before := m.snapshot()
		Expect(m.drifts()).To(ConsistOf(HaveField("Problem", ContainSubstring("mode mismatch"))))
		m.update(target)
		Expect(m.stat("/run/resolve/a.conf").Mode()).To(BeEquivalentTo(0o644))
		Expect(m.stat("/run/resolve/b.conf").Mode()).To(BeEquivalentTo(0o600))
		m.update(Target{})
		Expect(m.snapshot()).To(HaveKeyWithValue("/run/resolve/b.conf", before["/run/resolve/b.conf"]))
	})

	It("follows a symlink that has taken the place of its file", func() {
		target := config("a", modeOnly("/etc/motd", 0o600))
		m.update(target)
		Expect(os.Remove(m.Path("/etc/motd"))).To(Succeed())
		m.symlink("/etc/motd", "os-release")
		m.update(target)
		Expect(m.stat("/etc/os-release").Mode()).To(BeEquivalentTo(0o600))
		m.update(Target{})
		Expect(os.Readlink(m.Path("/etc/motd"))).To(Equal("os-release"))
	})

	It("may name a file that the config also reaches by another path", func() {
		m.symlink("/etc/issue", "motd")
		m.update(config("a", modeOnly("/etc/issue", 0o600), file("/etc/motd", "ours", mode(0o600))))
		Expect(m.read("/etc/issue")).To(Equal("ours"))
		Expect(m.refusal(config("b", modeOnly("/etc/issue", 0o640), file("/etc/motd", "ours")))).To(MatchError(ContainSubstring("something else")))
	})

	It("creates nothing behind a broken symlink", func() {
		m.symlink("/etc/grub2.cfg", "../boot/grub2/grub.cfg")
		before, target := m.snapshot(), config("a", modeOnly("/etc/grub2.cfg", 0o600))
		Expect(m.refusal(target)).To(MatchError(ContainSubstring("does not exist")))
		m.Engine = m.Offline()
		Expect(m.planFor(target).Deferred).To(ConsistOf(ContainSubstring("/etc/grub2.cfg")))
		Expect(m.open(target)).To(Succeed())
		Expect(m.snapshot()).To(Equal(before))
	})

	It("leaves an open log its inode, and is judged by mode and owner alone", func() {
		m.write(log, "one,", 0o644)
		writer, err := os.OpenFile(m.Path(log), os.O_WRONLY|os.O_APPEND, 0)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(writer.Close)
		m.update(config("a", modeOnly(log, 0o600)))
		Expect(writer.WriteString("two,")).To(Equal(4))
		Expect(m.drifts()).To(BeEmpty())
		Expect(writer.Chmod(0o666)).To(Succeed())
		Expect(m.drifts()).To(HaveLen(1))
		m.update(config("a", modeOnly(log, 0o600)))
		Expect(m.stat(log).Mode()).To(BeEquivalentTo(0o600))
		m.update(Target{})
		Expect(writer.WriteString("three")).To(Equal(5))
		Expect(m.read(log)).To(Equal("one,two,three"))
		Expect(m.stat(log).Mode()).To(BeEquivalentTo(0o644))
	})

	It("never reads or copies a sparse file, not even while packages change", func() {
		m, _ = pkgMachine(scratch(), (*simhost.Host).UseApt)
		m.write(log, "", 0o644)
		// To hash this much would take hours.
		Expect(os.Truncate(m.Path(log), 1<<43)).To(Succeed())
		before := m.stat(log)
		m.update(pkgConfig("tool", modeOnly(log, 0o600)))
		Expect(m.drifts()).To(BeEmpty())
		m.update(pkgConfig("viewer", modeOnly(log, 0o640)))
		Expect(os.ReadDir(m.Path(change.StateDir + "/" + "originals"))).To(BeEmpty())
		m.update(Target{})
		Expect(os.SameFile(before, m.stat(log))).To(BeTrue())
		Expect(m.stat(log)).To(And(HaveField("Mode()", before.Mode()), HaveField("ModTime()", before.ModTime())))
	})

	It("makes a missing file empty, and removes it only while it is", func() {
		m.update(config("a", modeOnly(log, 0o600), modeOnly("/etc/unused", 0o600)))
		m.write(log, "a year of logs", 0o600)
		m.update(config("b", modeOnly(log, 0o640), modeOnly("/etc/unused", 0o600)))
		m.update(Target{})
		Expect(m.read(log)).To(Equal("a year of logs"))
		Expect(m.Path("/etc/unused")).NotTo(BeAnExistingFile())
		Expect(m.status().Displaced).To(BeEmpty())
	})

	It("leaves a file that was filled between a crash and its recovery", func() {
		m.killBeforeState(config("a", modeOnly(log, 0o600)))
		m.write(log, "a boot's logs", 0o600)
		Expect(m.Recover(m.ctx)).To(Succeed())
		Expect(m.read(log)).To(Equal("a boot's logs"))
	})

	It("hands the host's latest bytes to an entry with contents, and takes them back", func() {
		m.write(log, "first", 0o644)
		m.update(config("a", modeOnly(log, 0o600)))
		m.write(log, "latest", 0o600)
		m.update(config("b", file(log, "ours")))
		m.update(config("c", modeOnly(log, 0o640)))
		Expect(m.read(log)).To(Equal("latest"))
		m.update(Target{})
		Expect(m.stat(log).Mode()).To(BeEquivalentTo(0o644))
		Expect(m.status().Displaced).To(BeEmpty())
	})

	It("puts back a symlink that an earlier version replaced by an empty file", func() {
		m.symlink("/etc/issue", "motd")
		m.update(config("a", file("/etc/issue", "")))
		state := change.StateDir + "/" + stateFile
		m.write(state, strings.Replace(m.read(state), `"original":`, `"keepsContents":true,"original":`, 1), 0o600)
		Expect(m.drifts()).To(BeEmpty())
		m.update(config("b", modeOnly("/etc/issue", 0o644)))
		Expect(os.Readlink(m.Path("/etc/issue"))).To(Equal("motd"))
	})

	It("gives the owner and the setuid bit back, unless a user could write to the file", func() {
		needRoot()
		m.write("/usr/bin/tool", "program", 0o755|os.ModeSetuid)
		m.update(config("a", modeOnly("/usr/bin/tool", 0o750, func(f *types.File) { f.Group.Name = new("adm") })))
		Expect(m.snapshot()).To(HaveKeyWithValue("/usr/bin/tool", HavePrefix("-rwxr-x--- 0:4 ")))
		m.update(Target{})
		Expect(m.snapshot()).To(HaveKeyWithValue("/usr/bin/tool", HavePrefix("urwxr-xr-x 0:0 ")))
		m.update(config("b", modeOnly("/usr/bin/tool", 0o755, owner("core"))))
		m.update(Target{})
		Expect(m.snapshot()).To(HaveKeyWithValue("/usr/bin/tool", HavePrefix("-rwxr-xr-x 0:0 ")))
	})

	It("is refused where a user could have linked another's file", func() {
		needRoot()
		m.symlink("/home/core/soft", "/etc/shadow")
		Expect(os.Link(m.Path("/etc/shadow"), m.Path("/home/core/hard"))).To(Succeed())
		Expect(os.Chown(m.Path("/home/core"), 1000, 1000)).To(Succeed())
		Expect(m.refusal(config("a", modeOnly("/home/core/soft", 0o644)))).To(MatchError(ContainSubstring("ordinary user")))
		Expect(m.refusal(config("a", modeOnly("/home/core/hard", 0o644)))).To(MatchError(ContainSubstring("hard link")))
	})

	It("is refused on a read-only file system", func() {
		m.SetHook(func(op host.Op) error {
			if op == (host.Op{Kind: host.OpCheck, Path: "/etc/motd"}) {
				return syscall.EROFS
			}
			return nil
		})
		Expect(m.refusal(config("a", modeOnly("/etc/motd", 0o600)))).To(MatchError(ContainSubstring("read-only")))
	})
})
