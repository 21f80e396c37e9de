package update

import (
	"fmt"
	"os"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/test/simhost"
)

var _ = DescribeTableSubtree("Kernel arguments, when their trial boot is interrupted", func(from, to string) {
	var (
		grub       *simhost.GRUB
		old, tried map[string]string
	)
	target := kargsConfig("new", to)
	rebooting := change.Plan{Actions: change.Actions{{Type: change.Reboot}}}
	line := func(arguments string) string { return strings.TrimSpace(kargsStock + " " + arguments) }
	BeforeEach(func() { old, tried = kargsUnguardedTree(from), kargsUnguardedTree(to) })

	// atEachWrite has one write of an action after another fail with fault, each on
	// a new host. To die before a read is to die after the write before it.
	atEachWrite := func(fault error, setUp func(machine), action func(machine) error, check func(machine)) {
		dir := scratch()
		for n, reached := 1, true; reached; n += simhost.Stride() {
			Expect(os.RemoveAll(dir)).To(Succeed())
			m, writes := machineIn(dir, Default), 0
			var err error
			grub, err = m.NewGRUB()
			Expect(err).NotTo(HaveOccurred())
			m.update(kargsConfig("old", from))
			m = kargsGuarded(m)
			setUp(m)
			m.SetHook(func(op host.Op) error {
				if op.Kind != host.OpRead {
					if writes++; writes == n {
						By(fmt.Sprintf("write %d: %v", n, op))
						return fault
					}
				}
				return nil
			})
			err = action(m)
			if reached = writes >= n; !reached {
				Expect(err).NotTo(HaveOccurred())
				Expect(n).To(BeNumerically(">", 20))
			}
			m.Heal()
			check(m)
		}
	}
	apply := func(target Target) func(machine) error {
		return func(m machine) error { return m.Apply(m.ctx, target, rebooting) }
	}
	try := func(m machine) { kargsTry(m, target) }
	commit := func(m machine) error { return m.Commit(m.ctx) }
	expectOld := func(m machine) {
		GinkgoHelper()
		Expect(m.snapshot()).To(Equal(old))
		Expect(kargsRunning(m)).To(Equal(line(from)))
	}

	It("panic at most once after a power cut in the update, even if update-grub is run first", func() {
		for _, regenerate := range []bool{false, true} {
			// Only a trial boot has this argument, also where the trial is of a removal.
			atEachWrite(simhost.ErrKilled, func(machine) { grub.PanicOn("panic=10") }, apply(target), func(m machine) {
				if regenerate {
					Expect(m.UpdateGRUB()).To(Succeed())
				}
				Expect(m.Boot()).To(Succeed())
				Expect(kargsRunning(m)).To(Equal(line(from)))
				kargsRollBack(m)
				Expect(grub.Panics()).To(BeNumerically("<=", 1))
				Expect(kargsRunning(m)).To(Equal(line(from)))
				if !regenerate {
					expectOld(m)
				}
			})
		}
	})

	It("leave the host as it was when a write of the update fails", func() {
		atEachWrite(syscall.EIO, func(machine) {}, apply(target), func(m machine) {
			if m.status().Trial == nil {
				expectOld(m)
				m.update(target)
			}
			Expect(m.finish()).To(Succeed())
			Expect(m.snapshot()).To(Equal(tried))
		})
	})

	It("still fall back to the last good ones after a power cut in an update that replaces their trial", func() {
		atEachWrite(simhost.ErrKilled, func(m machine) { try(m); grub.PanicOn("bad") }, apply(kargsConfig("third", "bad")), func(m machine) {
			Expect(m.Boot()).To(Succeed())
			Expect(kargsRunning(m)).To(Equal(line(from)))
			kargsRollBack(m)
			expectOld(m)
		})
	})

	It("are rolled back in the end after a power cut in the rollback", func() {
		atEachWrite(simhost.ErrKilled, try, func(m machine) error { return m.RollBack(m.ctx, Failure{}) }, func(m machine) {
			Expect(m.Boot()).To(Succeed())
			Expect(kargsRunning(m)).To(Equal(line(from)))
			kargsRollBack(m)
			expectOld(m)
		})
	})

	It("are committed by the next attempt after a crash in the commit", func() {
		atEachWrite(simhost.ErrKilled, try, commit, func(m machine) {
			Expect(m.Commit(m.ctx)).To(Succeed())
			Expect(m.snapshot()).To(Equal(tried))
		})
	})

	It("can be rolled back after a crash in the commit", func() {
		atEachWrite(simhost.ErrKilled, try, commit, func(m machine) {
			if m.status().Trial != nil {
				kargsRollBack(m)
				expectOld(m)
			}
		})
	})

	It("end wholly old or new after a power cut in the commit", func() {
		atEachWrite(simhost.ErrKilled, try, commit, func(m machine) {
			Expect(m.Boot()).To(Succeed())
			if err := m.Commit(m.ctx); err != nil {
				Expect(err).To(MatchError(ErrTrialBootUsed))
				kargsRollBack(m)
				expectOld(m)
				return
			}
			Expect(m.snapshot()).To(Equal(tried))
			Expect(kargsRunning(m)).To(Equal(line(to)))
		})
	})
},
	Entry("with the first added", "", "a"),
	Entry("with the last removed", "a", ""),
)
