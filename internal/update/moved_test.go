package update

import (
	"os"
	"path"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/test/simhost"
)

// move moves a directory and leaves a link, as an administrator does when a disk is full.
func (m machine) move(from, to string) {
	GinkgoHelper()
	m.Expect(os.MkdirAll(m.Path(path.Dir(to)), 0o755)).To(Succeed())
	m.Expect(os.Rename(m.Path(from), m.Path(to))).To(Succeed())
	m.symlink(from, to)
}

// killBeforeState leaves an update with all its changes made, and still to be undone.
func (m machine) killBeforeState(target Target) {
	GinkgoHelper()
	m.SetHook(func(op host.Op) error {
		if op == (host.Op{Kind: host.OpRename, Path: change.StateDir + "/" + stateFile}) {
			return simhost.ErrKilled
		}
		return nil
	})
	m.Expect(m.open(target)).To(MatchError(simhost.ErrKilled))
	m.Heal()
}

var _ = Describe("A directory that was moved and replaced by a link", func() {
	const dir, moved = "/var/lib/kubelet", "/data/kubelet"
	var m machine
	BeforeEach(func() { m = newMachine() })
	secret := file(dir+"/sub/config.json", "secret")
	expectLink := func() {
		GinkgoHelper()
		Expect(os.Readlink(m.Path(dir))).To(Equal(moved))
		Expect(m.Path(moved)).To(BeADirectory())
		Expect(m.status().Displaced).To(BeEmpty())
	}

	DescribeTable("is that directory from then on", func(existed bool, more ...item) {
		if existed {
			m.write(dir+"/sub/config.json", "the host's", 0o600)
		}
		m.update(config("a", append(more, secret)...))
		m.move(dir, moved)
		Expect(m.drifts()).To(BeEmpty())
		Expect(m.planFor(config("b", append(more, secret)...))).To(And(Satisfy(change.Plan.Empty), HaveField("Released", BeEmpty())))

		m.write(moved+"/sub/config.json", "secret", 0o666)
		Expect(m.drifts()).To(ConsistOf(HaveField("Path", dir+"/sub/config.json")))
		m.update(config("b", append(more, file(dir+"/sub/config.json", "newer"))...))
		Expect(m.read(moved + "/sub/config.json")).To(Equal("newer"))

		m.update(Target{})
		expectLink()
		if existed {
			Expect(m.read(moved + "/sub/config.json")).To(Equal("the host's"))
			Expect(m.stat(moved).Mode().Perm()).To(BeEquivalentTo(0o755))
		} else {
			Expect(os.ReadDir(m.Path(moved))).To(BeEmpty())
		}
	},
		Entry("if Machinist made it as a parent", false),
		Entry("if Machinist made it for an entry", false, directory(dir, 0o700, true)),
		Entry("if the host had it", true),
		Entry("if the host had it, and the config gives it a mode", true, directory(dir, 0o700, false)),
	)

	It("is followed by a rollback", func() {
		m.update(config("a", secret))
		m.Engine = m.With(Options{RollbackSettings: &RollbackSettings{ID: "1"}})
		Expect(m.open(config("b", file(dir+"/bad", "bad")))).To(Succeed())
		m.move(dir, moved)
		Expect(m.RollBack(m.ctx, Failure{Reason: "bad"})).To(Succeed())
		expectLink()
		Expect(m.read(moved + "/sub/config.json")).To(Equal("secret"))
		Expect(m.Path(moved + "/bad")).NotTo(BeAnExistingFile())
	})

	It("is followed by the undo of an interrupted update", func() {
		m.killBeforeState(config("a", secret))
		m.move(dir, moved)
		Expect(m.Recover(m.ctx)).To(Succeed())
		expectLink()
		Expect(os.ReadDir(m.Path(moved))).To(BeEmpty())
	})

	It("is not confused with a link that an interrupted update has made", func() {
		m.write("/opt/sub/config.json", "another", 0o644)
		m.update(config("a", secret))
		before := m.snapshot()
		m.killBeforeState(config("b", link(dir, "/opt")))
		Expect(m.Recover(m.ctx)).To(Succeed())
		Expect(m.snapshot()).To(Equal(before))
	})

	It("can be moved back", func() {
		m.update(config("a", secret))
		m.move(dir, moved)
		m.update(config("b", secret))
		Expect(os.Remove(m.Path(dir))).To(Succeed())
		Expect(os.Rename(m.Path(moved), m.Path(dir))).To(Succeed())
		Expect(m.drifts()).To(BeEmpty())
		m.update(config("c", secret))
		m.update(Target{})
		Expect(m.Path(dir + "/sub/config.json")).NotTo(BeAnExistingFile())
	})

	It("still loses the SSH keys that Machinist put in it", func() {
		needRoot()
		m.update(config("a", acctKeys("core", acctKeyA)))
		m.move("/home", "/data/home")
		Expect(m.drifts()).To(BeEmpty())
		m.update(config("b", acctKeys("core", acctKeyA)))
		m.update(Target{})
		Expect(m.Path("/data/home/core/.ssh/authorized_keys")).NotTo(BeAnExistingFile())
	})

	DescribeTable("is refused, but holds up no rollback", func(spoil func(), reason string) {
		m.update(config("a", secret))
		m.Engine = m.With(Options{RollbackSettings: &RollbackSettings{ID: "1"}})
		Expect(m.open(config("b", secret, file("/etc/bad", "")))).To(Succeed())
		m.move(dir, moved)
		spoil()
		Expect(m.RollBack(m.ctx, Failure{Reason: "bad"})).To(Succeed())
		Expect(m.finish()).To(Succeed())
		Expect(m.Path("/etc/bad")).NotTo(BeAnExistingFile())

		Expect(m.drifts()).To(ConsistOf(HaveField("Problem", ContainSubstring(reason))))
		Expect(m.refusal(config("c", secret))).To(MatchError(ContainSubstring(reason)))
		Expect(m.refusal(Target{})).To(MatchError(ContainSubstring(reason)))
		Expect(os.Readlink(m.Path(dir))).To(Equal(moved))
	},
		Entry("if the link is an ordinary user's", func() {
			needRoot()
			Expect(os.Lchown(m.Path(dir), 1000, 1000)).To(Succeed())
		}, "ordinary user"),
		Entry("while its disk is not mounted", func() { Expect(os.Rename(m.Path("/data"), m.Path("/away"))).To(Succeed()) }, "not a directory"),
	)
})
