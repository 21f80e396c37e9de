package update

import (
	"fmt"
	"os"
	"path"
	"time"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/test/simhost"
)

// copies describes each copy as "path: contents", having checked that the host has no others.
func (m machine) copies() []string {
	GinkgoHelper()
	m.Expect(m.Recover(m.ctx)).To(Succeed())
	var all []string
	for _, c := range m.status().Displaced {
		target, err := os.Readlink(m.Path(c.Location()))
		if err != nil {
			target = m.read(c.Location())
		}
		all = append(all, c.Path+": "+target)
	}
	entries, _ := os.ReadDir(m.Path(DisplacedDir))
	m.Expect(entries).To(HaveLen(len(all)))
	return all
}

var _ = Describe("What others have written", func() {
	const conf = "/etc/app.conf"
	var m machine
	BeforeEach(func() { m = newMachine() })
	ours := config("a", file(conf, "ours"))

	DescribeTable("is kept when it is displaced", func(next Target) {
		m.update(ours)
		m.write(conf, "theirs", 0o644)
		Expect(m.planFor(next).Displaced).To(Equal([]string{conf}))
		m.update(next)
		Expect(m.copies()).To(ConsistOf(conf + ": theirs"))
		Expect(m.stat(DisplacedDir).Mode().Perm()).To(BeEquivalentTo(0o700))
	},
		Entry("by an undo", Target{}),
		Entry("by a repair", ours),
		Entry("by an update", config("b", file(conf, "newer"))),
		Entry("by a link", config("b", link(conf, "/dev/null"))),
		Entry("by a directory", config("b", file(conf+"/x", ""))),
	)

	It("is kept by a rollback", func() {
		m.Engine = m.With(Options{RollbackSettings: &RollbackSettings{ID: "1"}})
		Expect(m.open(ours)).To(Succeed())
		m.write(conf, "theirs", 0o644)
		Expect(m.RollBack(m.ctx, Failure{Reason: "bad"})).To(Succeed())
		Expect(m.copies()).To(ConsistOf(conf + ": theirs"))
	})

	It("is kept from units, drop-ins, links, directories and GRUB's drop-in", func() {
		const name, dropin = unitDir + "a.service", unitDir + "a.service.d/a.conf"
		Expect(m.InstallGRUB()).To(Succeed())
		m.update(kargsConfig("a", "nosmt", link("/etc/link", "ours"), directory("/etc/dir", 0o755, false),
			unit(types.Unit{Name: "a.service", Contents: new(service), Dropins: []types.Dropin{{Name: "a.conf", Contents: new("[Unit]")}}})))
		Expect(os.Remove(m.Path("/etc/link"))).To(Succeed())
		Expect(os.Remove(m.Path("/etc/dir"))).To(Succeed())
		m.symlink("/etc/link", "theirs")
		for _, edited := range []string{name, dropin, "/etc/dir", change.GRUBDropIn} {
			m.write(edited, "# theirs", 0o644)
		}
		m.update(Target{})
		Expect(m.copies()).To(ConsistOf("/etc/link: theirs", name+": # theirs", dropin+": # theirs", "/etc/dir: # theirs", change.GRUBDropIn+": # theirs"))
	})

	It("is not confused with an original, or with Machinist's own", func() {
		m.write(conf, "original", 0o644)
		m.update(ours)
		m.killBeforeState(config("b", file(conf, "interrupted")))
		m.update(config("c", file(conf, "newer")))
		m.update(Target{})
		Expect(m.copies()).To(BeEmpty())
		Expect(m.Forget(m.ctx)).To(BeEmpty())
	})

	It("keeps the state directory until somebody removes the copies", func() {
		m.update(ours)
		m.write(conf, "theirs", 0o644)
		m.update(Target{})
		Expect(m.Forget(m.ctx)).To(ConsistOf(ContainSubstring(DisplacedDir)))
		Expect(os.Remove(m.Path(m.status().Displaced[0].Location()))).To(Succeed())
		Expect(m.Forget(m.ctx)).To(BeEmpty())
		Expect(m.Path(change.StateDir)).NotTo(BeADirectory())
	})

	It("loses its oldest copies first, and those of a path that is rewritten all the time", func() {
		m.update(config("a", file(conf, "ours"), file("/etc/rare", "ours")))
		m.write("/etc/rare", "rare", 0o644)
		const maxPathCopies = 5
		for i := range maxPathCopies + 2 {
			m.write(conf, fmt.Sprint(i), 0o644)
			m.update(ours)
		}
		Expect(m.copies()).To(And(HaveLen(maxPathCopies+1), ContainElements("/etc/rare: rare", conf+": 2"), Not(ContainElement(conf+": 1"))))
	})

	DescribeTable("gives way to a package's newer version", func(suffix string) {
		m.write(conf, "version 1", 0o644)
		m.update(config("a", file(conf, "ours", mode(0o600))))
		m.write(conf+suffix, "version 2", 0o600)
		m.update(config("b", file(conf, "newer", mode(0o600))))
		m.update(Target{})
		Expect(m.snapshot()).To(HaveKeyWithValue(conf, And(HavePrefix("-rw-r--r--"), ContainSubstring("version 2"))))
		Expect(m.copies()).To(ConsistOf(conf + ": version 1"))
	}, Entry(nil, ".dpkg-dist"), Entry(nil, ".ucf-dist"), Entry(nil, ".rpmnew"))

	It("does not give way to a version that the administrator had turned down before", func() {
		m.write(conf, "the administrator's", 0o644)
		m.write(conf+".dpkg-dist", "version 2", 0o644)
		m.update(ours)
		m.update(config("b", file(conf, "newer")))
		m.update(Target{})
		Expect(m.read(conf)).To(Equal("the administrator's"))
	})

	DescribeTable("tells the two apart by their age, in the records of an earlier version", func(takenOver time.Duration, want string) {
		const original = "the administrator's"
		m.write(conf, original, 0o644)
		m.update(ours)
		m.write(conf+".dpkg-dist", "version 2", 0o644)
		built, saved := time.Now().AddDate(-1, 0, 0), time.Now().Add(takenOver)
		Expect(os.Chtimes(m.Path(conf+".dpkg-dist"), built, built)).To(Succeed())
		Expect(os.Chtimes(m.Path(path.Join(change.StateDir, "originals", change.Digest([]byte(original)))), saved, saved)).To(Succeed())
		m.update(Target{})
		Expect(m.read(conf)).To(Equal(want))
	},
		Entry("taken over after that version came", time.Hour, "the administrator's"),
		Entry("taken over before", -time.Hour, "version 2"),
	)

	It("does not give way to a version that any user could have put there", func() {
		m.write("/tmp/app.conf", "original", 0o644)
		Expect(os.Chmod(m.Path("/tmp"), 0o777|os.ModeSticky)).To(Succeed())
		m.update(config("a", file("/tmp/app.conf", "ours")))
		m.write("/tmp/app.conf.rpmnew", "planted", 0o644)
		m.update(Target{})
		Expect(m.read("/tmp/app.conf")).To(Equal("original"))
	})

	// atEveryWrite kills act at each of its operations in turn, on a host that start has made.
	atEveryWrite := func(start func(), act func() error, check func()) {
		dir := scratch()
		for n, done := 1, false; !done; n += simhost.Stride() {
			Expect(os.RemoveAll(dir)).To(Succeed())
			m = machineIn(dir, Default)
			start()
			killed := m.killAtWrite(n)
			_ = act()
			done = !killed()
			m.Heal()
			check()
		}
	}

	It("is in place or in a copy, wherever an update is killed", func() {
		var old map[string]string
		atEveryWrite(func() {
			m.write("/srv/app/packaged", "version 1", 0o644)
			m.write("/srv/app/log", "lines", 0o644)
			m.update(config("a", file("/srv/app/conf", "ours"), file("/srv/app/packaged", "ours"), modeOnly("/srv/app/log", 0o600)))
			m.write("/srv/app/conf", "theirs", 0o644)
			m.write("/srv/app/packaged.rpmnew", "version 2", 0o644)
			m.move("/srv/app", "/data/app")
			old = m.snapshot()
		}, func() error { return m.open(config("b")) }, func() {
			if m.status().Trial == nil {
				Expect(m.snapshot()).To(Equal(old))
				Expect(m.copies()).To(BeEmpty())
				m.update(config("b"))
			}
			Expect(m.copies()).To(ConsistOf("/data/app/conf: theirs", "/data/app/packaged: version 1"))
			Expect(m.read("/data/app/packaged") + m.read("/data/app/log")).To(Equal("version 2lines"))
			Expect(m.stat("/data/app/log").Mode()).To(BeEquivalentTo(0o644))
		})
	})

	It("is kept by the undo of an interrupted update, wherever that is killed", func() {
		atEveryWrite(func() {
			m.killBeforeState(config("a", file(conf, "ours"), file("/etc/motd", "ours")))
			m.write(conf, "theirs", 0o644)
			m.write("/etc/motd", "a rescue", 0o644)
		}, func() error { return m.Recover(m.ctx) }, func() {
			Expect(m.copies()).To(ConsistOf(conf+": theirs", "/etc/motd: a rescue"))
			Expect(m.Path(conf)).NotTo(BeAnExistingFile())
			Expect(m.read("/etc/motd")).To(ContainSubstring("simulated"))
		})
	})
})
