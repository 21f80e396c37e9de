package update

import (
	"errors"
	"os"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/test/simhost"
)

// kargsGuarded returns the machine with an engine whose trials are guarded.
func kargsGuarded(m machine) machine {
	m.Engine = m.With(Options{RollbackSettings: &RollbackSettings{ID: "1", Timeout: time.Minute}})
	return m
}

// kargsTry takes a target as far as the end of its reboot.
func kargsTry(m machine, target Target) {
	GinkgoHelper()
	Expect(m.open(target)).To(Succeed())
	Expect(m.Activate(m.ctx)).To(BeTrue())
	Expect(m.Boot()).To(Succeed())
}

func kargsRollBack(m machine) {
	GinkgoHelper()
	Expect(m.RollBack(m.ctx, Failure{Reason: "it failed"})).To(Succeed())
	Expect(m.finish()).To(Succeed())
}

// kargsUnguardedTree returns what a host is like that got the arguments with no trial boot.
func kargsUnguardedTree(arguments string) map[string]string {
	m := kargsGRUBMachine()
	m.update(kargsConfig("unguarded", arguments))
	return m.snapshot()
}

var _ = Describe("Kernel arguments on a guarded trial under GRUB", func() {
	var (
		m    machine
		grub *simhost.GRUB
		old  map[string]string
	)
	good, next := kargsConfig("good", "a b"), kargsConfig("next", "b c")
	const (
		runsGood = kargsStock + " a b"
		runsNext = kargsStock + " b c"
	)
	BeforeEach(func() {
		m = newMachine()
		var err error
		grub, err = m.NewGRUB()
		Expect(err).NotTo(HaveOccurred())
		m.update(good)
		m, old = kargsGuarded(m), m.snapshot()
	})
	expectGood := func() {
		GinkgoHelper()
		Expect(m.status()).To(And(HaveField("Current.Name", "good"), HaveField("Trial", BeNil())))
		Expect(kargsRunning(m)).To(Equal(runsGood))
		Expect(m.snapshot()).To(Equal(old))
	}

	DescribeTable("cost one reboot, and once committed leave no sign of the trial boot", func(from, to, tried string) {
		m.update(kargsConfig("from", from))
		reboots, target := m.Reboots(), kargsConfig("to", to)
		kargsTry(m, target)
		Expect(kargsRunning(m)).To(Equal(kargsStock + " " + tried))
		Expect(m.planFor(target).Actions).To(BeEmpty())
		Expect(m.Commit(m.ctx)).To(Succeed())

		Expect(m.Reboots()).To(Equal(reboots + 1))
		Expect(m.snapshot()).To(Equal(kargsUnguardedTree(to)))
		Expect(m.planFor(target).Empty()).To(BeTrue())
		m.update(Target{})
		Expect(m.snapshot()).To(Equal(kargsGRUBMachine().snapshot()))
		Expect(kargsRecord(m)).To(BeZero())
	},
		Entry("added", "", "a", "a panic=10"),
		Entry("removed", "a", "", "panic=10"),
		Entry("reordered", "a b", "b a", "b a panic=10"),
		Entry("beside an equal one of the host's", "quiet a", "a", "a panic=10"),
		Entry("that a shell or GRUB could misread", "a=$x;", "a=$(reboot);`id` b={x}|&<>#*", "a=$(reboot);`id` b={x}|&<>#* panic=10"),
		Entry("with a panic timeout of their own", "a", "panic=30", "panic=30"),
		Entry("that would wait after a panic", "a", "panic=0", "panic=0 panic=10"),
		Entry("less the very timeout that a trial boot adds", "a panic=10", "a", "a panic=10"),
	)

	DescribeTable("come back as they were after a panic, and are rolled back with no further reboot", func(from, to, fatal string) {
		m.update(kargsConfig("from", from))
		Expect(m.Boot()).To(Succeed())
		before, line := m.snapshot(), kargsRunning(m)
		grub.PanicOn(fatal)

		kargsTry(m, kargsConfig("to", to, file("/etc/motd", "new")))
		Expect(grub.Panics()).To(Equal(1))
		Expect(kargsRunning(m)).To(Equal(line))
		Expect(m.Commit(m.ctx)).To(And(MatchError(ErrUnverified), MatchError(ErrTrialBootUsed)))

		Expect(m.open(kargsConfig("from", from))).To(Succeed())
		Expect(m.finish()).To(Succeed())
		Expect(m.snapshot()).To(Equal(before))

		kargsTry(m, kargsConfig("to", to))
		reboots, commands := m.Reboots(), m.Commands()
		kargsRollBack(m)
		Expect(m.Reboots()).To(Equal(reboots))
		Expect(m.Commands()).To(Equal(commands))
		Expect(m.snapshot()).To(Equal(before))
	},
		Entry("on the first argument", "", "bad", "bad"),
		Entry("on a further one", "quiet a", "quiet a bad", "bad"),
		Entry("that they would have waited after", "a", "bad panic=0", "bad"),
		Entry("for the lack of one", "needed", "", "panic=10"),
	)

	It("are rolled back by a reboot from the trial boot itself", func() {
		kargsTry(m, next)
		kargsRollBack(m)
		expectGood()
	})

	It("are never booted if they are rolled back first", func() {
		grub.PanicOn("c")
		Expect(m.open(next)).To(Succeed())
		kargsRollBack(m)
		Expect(grub.Panics()).To(BeZero())
		expectGood()
	})

	It("get no second boot", func() {
		kargsTry(m, next)
		Expect(m.Boot()).To(Succeed())
		Expect(kargsRunning(m)).To(Equal(runsGood))
		Expect(m.Commit(m.ctx)).To(MatchError(ErrTrialBootUsed))
	})

	It("cost no reboot if the host already runs them", func() {
		m = kargsGuarded(kargsGRUBMachine())
		m.update(kargsConfig("a", "quiet"))
		Expect(m.Reboots()).To(BeZero())
	})

	It("do not count as verified while a rollback has yet to leave their boot", func() {
		m = kargsGuarded(kargsGRUBMachine())
		kargsTry(m, next)
		Expect(m.RollBack(m.ctx, Failure{})).To(Succeed())
		kargsTry(m, next)
		Expect(m.Boot()).To(Succeed())
		Expect(kargsRunning(m)).To(Equal(kargsStock))
	})

	It("keep the trial menu as private as the usual one", func() {
		Expect(m.open(next)).To(Succeed())
		Expect(os.Stat(m.Path(change.GRUBTrialMenu))).To(HaveField("Mode()", BeEquivalentTo(0o600)))
	})

	It("fall back to a menu that has none of the config's own GRUB settings either", func() {
		grub.PanicOn("bad")
		kargsTry(m, kargsConfig("next", "c", file("/etc/default/grub", "GRUB_CMDLINE_LINUX=bad\n")))
		Expect(kargsRunning(m)).To(Equal(runsGood))
	})

	It("change nothing if a later drop-in overrides them", func() {
		m.write("/etc/default/grub.d/zzz.cfg", "GRUB_CMDLINE_LINUX_DEFAULT=quiet\n", 0o644)
		before := m.snapshot()
		Expect(m.open(next)).To(MatchError(ContainSubstring(`update-grub leaves "b" out`)))
		Expect(m.snapshot()).To(Equal(before))
	})

	Context("when another trial replaces theirs", func() {
		BeforeEach(func() { kargsTry(m, next) })

		It("fall back to the last good ones, not to those of the replaced trial", func() {
			grub.PanicOn("bad")
			kargsTry(m, kargsConfig("third", "bad"))
			Expect(kargsRunning(m)).To(Equal(runsGood))
			kargsRollBack(m)
			expectGood()
		})

		It("stay on trial, with no reboot, if it has the same", func() {
			Expect(m.open(kargsConfig("third", "b c"))).To(Succeed())
			Expect(m.Activate(m.ctx)).To(BeFalse())
			Expect(m.Verify(m.ctx)).To(Succeed())
			Expect(m.Boot()).To(Succeed())
			Expect(kargsRunning(m)).To(Equal(runsGood))
		})

		It("get another boot if it has the same and needs one", func() {
			m.update(kargsConfig("third", "b c", file("/etc/unknown.conf", "")))
			Expect(m.Reboots()).To(Equal(3))
			Expect(kargsRunning(m)).To(Equal(runsNext + " panic=10"))
		})

		It("give way to the current config with no trial boot", func() {
			m.update(good)
			expectGood()
		})

		It("become permanent at once if it is unguarded", func() {
			m.Engine = m.With(Options{})
			Expect(m.open(next)).To(Succeed())
			Expect(m.snapshot()).To(Equal(kargsUnguardedTree("b c")))
		})

		It("are taken down offline, with nothing left to do", func() {
			m.Engine = m.Offline()
			commands := m.Commands()
			Expect(m.planFor(good).Deferred).To(BeEmpty())
			Expect(m.open(good)).To(Succeed())
			Expect(m.Commands()).To(Equal(commands))
			Expect(m.snapshot()).To(Equal(old))
		})
	})

	Context("when somebody else runs update-grub", func() {
		const since = "BOOT_IMAGE=/boot/vmlinuz root=/dev/vda1 ro since"
		regenerate := func() {
			m.write("/etc/default/grub", "GRUB_CMDLINE_LINUX=since\n", 0o644)
			Expect(m.UpdateGRUB()).To(Succeed())
		}

		It("before the reboot, do not become the default, and can be tried again", func() {
			Expect(m.open(next)).To(Succeed())
			regenerate()
			Expect(m.finish()).To(And(MatchError(ErrUnverified), Not(MatchError(ErrTrialBootUsed))))
			Expect(kargsRunning(m)).To(Equal(since + " a b"))
			m.update(next)
			Expect(kargsRunning(m)).To(Equal(since + " b c panic=10"))
		})

		It("in the trial boot, are committed along with that change", func() {
			kargsTry(m, next)
			regenerate()
			Expect(errors.Join(m.Commit(m.ctx), m.Boot())).To(Succeed())
			Expect(kargsRunning(m)).To(Equal(since + " b c"))
		})

		It("in the trial boot, are rolled back without that change", func() {
			kargsTry(m, next)
			regenerate()
			kargsRollBack(m)
			Expect(kargsRunning(m)).To(Equal(since + " a b"))
		})
	})

	Context("while /boot is not mounted", func() {
		rollBackUnmounted := func() {
			GinkgoHelper()
			Expect(os.Rename(m.Path("/boot/grub"), m.Path("/unmounted"))).To(Succeed())
			Expect(m.Verify(m.ctx)).To(Succeed())
			Expect(m.RollBack(m.ctx, Failure{})).To(Succeed())
			Expect(os.Rename(m.Path("/unmounted"), m.Path("/boot/grub"))).To(Succeed())
			Expect(m.finish()).To(Succeed())
		}

		It("can be rolled back", func() {
			kargsTry(m, next)
			rollBackUnmounted()
			expectGood()
		})

		It("do not hold up the rollback of a config that has left them alone", func() {
			kargsTry(m, kargsConfig("next", "a b", file("/etc/fstab", "broken")))
			rollBackUnmounted()
			expectGood()
		})
	})

	DescribeTable("are set for every boot where GRUB cannot write", func(abstraction, fileSystem, named string) {
		grub.StoreOn(abstraction, fileSystem)
		Expect(m.planFor(next).Settings).To(ContainElement(HaveSuffix("no trial boot, because GRUB cannot write to " + named)))
		kargsTry(m, next)
		Expect(kargsRunning(m)).To(Equal(runsNext))
		Expect(m.snapshot()).To(Equal(kargsUnguardedTree("b c")))
		kargsRollBack(m)
		expectGood()
	},
		Entry(nil, "lvm", "ext2", "lvm"),
		Entry(nil, "diskfilter\nmdraid1x", "xfs", "diskfilter mdraid1x"),
		Entry(nil, "", "btrfs", "btrfs"),
		Entry(nil, "", "zfs", "zfs"),
	)

	It("are not booted if GRUB fails to write unforeseen, and are set for every boot by the next attempt", func() {
		grub.StoreOn("", "ext2")
		kargsTry(m, next)
		Expect(kargsRunning(m)).To(Equal(runsGood))
		Expect(m.Commit(m.ctx)).To(And(MatchError(ErrUnverified), Not(MatchError(ErrTrialBootUsed))))
		m.update(next)
		Expect(kargsRunning(m)).To(Equal(runsNext))
	})

	It("are refused, rather than left unprotected, while grub-probe fails", func() {
		m.FailCommand("grub-probe --target=abstraction "+simhost.GRUBMenu, errors.New("no device"))
		Expect(m.refusal(next).Reason).To(ContainSubstring("no device"))
	})
})
