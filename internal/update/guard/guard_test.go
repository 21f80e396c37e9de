package guard

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/internal/update"
	"github.com/machinist-dev/machinist/test/fixture"
	"github.com/machinist-dev/machinist/test/simhost"
)

const restartChrony = "systemctl restart -- chrony.service"

var _ = Describe("The guard", func() {
	var m *machine
	BeforeEach(func() { m = newMachine() })

	It("exits at once, and does nothing, outside a trial", func() {
		before := len(m.Commands())
		Run(m.ctx, Options{Host: m.Host.Host(), Ready: func() {}})
		m.try(bad(cheap))
		Expect(m.engine.Commit(m.ctx)).To(Succeed())
		Expect(m.pass(2 * timeout)).To(BeFalse())
		Expect(m.read(cheap)).To(Equal("bad"))
		Expect(m.Commands()[before]).To(HavePrefix("systemctl list-units"))
	})

	It("undoes a change that needed no reboot at its deadline, with none", func() {
		before := m.snapshot()
		m.try(bad(cheap))
		Expect(SendHeartbeat(m.Host.Host(), Heartbeat{Waiting: "the API server could not be reached"})).To(Succeed())
		m.pass(timeout - time.Second)
		Expect(m.read(cheap)).To(Equal("bad"))
		m.pass(time.Second)
		Expect(m.snapshot()).To(Equal(before))
		m.runOut()

		Expect(m.Actions()).To(Equal([]string{restartChrony, restartChrony}))
		Expect(m.status().Rollback).To(And(
			HaveField("Config", "bad"), HaveField("Attempt", "1/bad"),
			HaveField("Reason", "not confirmed within 10m0s: the API server could not be reached")))
	})

	It("reboots into the old config once, and says which unit failed", func() {
		before := m.snapshot()
		m.try(bad(dear, fixture.File("/etc/systemd/system/kubelet.service.d/a.conf", simhost.FailsToStart)))
		m.runOut()
		for range 3 {
			m.boot()
			Expect(m.pass(timeout)).To(BeFalse())
		}
		Expect(m.snapshot()).To(Equal(before))
		Expect(m.Actions()).To(Equal([]string{"systemctl reboot", "systemctl reboot"}))
		Expect(m.status().Rollback).To(And(
			HaveField("Reason", "not confirmed within 10m0s: kubelet.service has failed (exit-code)"),
			HaveField("Journal", ConsistOf(ContainSubstring("kubelet.service: Failed")))))
	})

	It("names the API server when no daemon came up on a host where nothing failed", func() {
		m.try(bad(dear))
		m.runOut()
		Expect(m.status().Rollback.Reason).To(ContainSubstring("the API server could not be reached"))
	})

	It("sums running time over boots", func() {
		m.try(bad(dear))
		m.pass(timeout / 2)
		m.boot()
		m.pass(timeout/2 - time.Second)
		Expect(m.read(dear)).To(Equal("bad"))
		m.pass(time.Second)
		Expect(m.read(dear)).To(Equal("good"))
	})

	It("ends a trial at its third boot", func() {
		m.try(bad(dear))
		for range 2 {
			m.pass(time.Second)
			Expect(m.read(dear)).To(Equal("bad"))
			m.boot()
		}
		m.pass(0)
		Expect(m.read(dear)).To(Equal("good"))
		Expect(m.status().Rollback.Reason).To(Equal("the host booted 3 times without confirming it"))
		Expect(m.Commands()).To(ContainElement(ContainSubstring("--boot=-1")))
	})

	It("gives a change that replaces a trial its own time", func() {
		m.try(bad(cheap))
		m.pass(timeout - time.Second)
		fixed := bad(cheap, fixture.File("/etc/motd", ""))
		fixed.Name = "fixed"
		m.try(fixed)
		m.pass(timeout - time.Second)
		Expect(m.status().Rollback).To(BeNil())
	})

	It("keeps time on a full disk", func() {
		m.try(bad(cheap))
		m.SetHook(func(op host.Op) error {
			if op.Kind == host.OpCreate && strings.HasSuffix(op.Path, "clock.json") {
				return syscall.ENOSPC
			}
			return nil
		})
		m.pass(timeout / 2)
		m.pass(timeout / 2)
		Expect(m.read(cheap)).To(Equal("good"))
	})

	It("reboots a host in emergency mode, whatever the change cost", func() {
		m.try(bad(cheap))
		m.SetSystemState("maintenance")
		m.runOut()
		Expect(m.Reboots()).To(Equal(1))
		Expect(m.status().Rollback.Reason).To(ContainSubstring("emergency mode"))
	})

	It("reboots if a service does not come back with the old config", func() {
		m.try(bad(cheap))
		m.FailCommand(restartChrony, errors.New("exit status 1"))
		m.pass(timeout)
		_, err := m.guard.check(m.ctx)
		Expect(err).To(MatchError(ContainSubstring("cannot restart chrony.service")))
		m.runOut()
		Expect(m.Reboots()).To(Equal(1))
	})

	It("leaves the reboot to a daemon that can drain, for one more timeout", func() {
		m.try(bad(dear))
		for _, d := range []time.Duration{timeout, time.Second, timeout - 2*time.Second} {
			Expect(SendHeartbeat(m.Host.Host(), Heartbeat{Waiting: "a drain", CanDrain: true})).To(Succeed())
			m.pass(d)
			Expect(SendHeartbeat(m.Host.Host(), Heartbeat{Waiting: "a request has failed"})).To(Succeed())
			m.pass(0)
		}
		Expect(m.read(dear)).To(Equal("good"))
		Expect(m.RebootRequested()).NotTo(Receive())
		m.pass(time.Second)
		Expect(m.RebootRequested()).To(Receive())
	})

	It("does not wait for a daemon that has gone silent", func() {
		m.try(bad(dear))
		Expect(SendHeartbeat(m.Host.Host(), Heartbeat{Waiting: "a drain", CanDrain: true})).To(Succeed())
		m.pass(time.Second)
		m.pass(timeout)
		m.pass(time.Second)
		Expect(m.RebootRequested()).To(Receive())
		Expect(m.status().Rollback.Reason).To(HaveSuffix("a drain (the daemon's last report, 10m0s ago)"))
	})

	It("lets no commit through that was decided before its rollback", func() {
		m.try(bad(cheap))
		daemon := m.engine.Expecting(m.status())
		m.runOut()
		Expect(daemon.Commit(m.ctx)).To(MatchError(update.ErrConflict))
	})

	Describe("when another process hangs with the lock", func() {
		// hang has a process hold a lock. gone is closed once that process and its child
		// have ended, running asks the child for an answer, and finish lets it exit.
		hang := func(lock string) (gone <-chan struct{}, running func() bool, finish func()) {
			Expect(os.MkdirAll(m.Path(lock), 0o700)).To(Succeed())
			holder := exec.CommandContext(m.ctx, "flock", "--close", m.Path(lock), "cat")
			in, err := holder.StdinPipe()
			Expect(err).NotTo(HaveOccurred())
			out, err := holder.StdoutPipe()
			Expect(err).NotTo(HaveOccurred())
			Expect(holder.Start()).To(Succeed())
			echoes, done := make(chan bool), make(chan struct{})
			go func() {
				for lines := bufio.NewScanner(out); lines.Scan(); {
					echoes <- true
				}
				close(echoes)
				_ = holder.Wait()
				close(done)
			}()
			running = func() bool {
				_, _ = fmt.Fprintln(in)
				return <-echoes
			}
			Expect(running()).To(BeTrue())
			return done, running, func() { _ = in.Close(); <-done }
		}

		It("kills it and its commands at the deadline, and not before", func() {
			m.try(bad(cheap))
			gone, running, _ := hang(change.StateDir)
			m.pass(timeout - time.Second)
			Expect(running()).To(BeTrue())
			m.pass(time.Second)
			Eventually(gone, time.Minute).Should(BeClosed())
			m.runOut()
			Expect(m.read(cheap)).To(Equal("good"))
		})

		DescribeTable("kills it in the middle of a change too, which is not made again", func(lock string) {
			m.dieWriting()
			gone, running, _ := hang(lock)
			m.pass(timeout)
			Expect(running()).To(BeTrue())
			m.guard.engine = m.engine // It may take the kernel a while to free the lock.
			m.pass(minWriteTimeout)
			Eventually(gone, time.Minute).Should(BeClosed())
			Expect(m.read(dear)).To(Equal("good"))
			Expect(m.status().Rollback).To(And(HaveField("Config", "bad"), HaveField("Reason", ContainSubstring("still being written"))))
		},
			Entry("if it is the daemon", change.StateDir),
			Entry("if it is a package manager that has outlived the daemon", host.DetachedLock),
		)

		It("lets a package manager that has outlived the daemon finish, as the next daemon does", func() {
			m.dieWriting()
			_, _, finish := hang(host.DetachedLock)
			Expect(m.pass(timeout)).To(BeTrue())
			stopping, stop := context.WithCancel(m.ctx)
			stop()
			Expect(m.engine.Recover(stopping)).To(MatchError(ContainSubstring("waiting for the package manager")))
			Expect(m.read(dear)).To(Equal("bad"))

			finish()
			m.pass(time.Second)
			Expect(m.read(dear)).To(Equal("good"))
			Expect(m.status().Rollback).To(BeNil())
		})
	})

	// atEveryWrite cuts the power at each step of act, and lets the guard alone finish.
	atEveryWrite := func(prepare, act func(*machine), expect func(*machine)) {
		before := m.snapshot()
		prepare(m)
		var ops []host.Op
		m.SetHook(func(op host.Op) error { ops = append(ops, op); return nil })
		act(m)
		Expect(len(ops)).To(BeNumerically(">", 50))
		for n, op := range simhost.FaultPoints(ops, false) {
			By(fmt.Sprintf("operation %d: %v", n, op))
			m := newMachine()
			prepare(m)
			m.KillAt(n)
			act(m)
			m.Heal()
			m.boot()
			booted := m.snapshot()
			m.OnBoot(func() error { booted = m.snapshot(); return nil })
			m.runOut()
			Expect(m.snapshot()).To(Equal(before))
			Expect(booted).To(Equal(before), "the host runs something other than its disk")
			expect(m)
		}
	}

	It("brings back the old config after a power cut at any step of the change", func() {
		atEveryWrite(func(*machine) {}, func(m *machine) { _ = m.write(bad(dear)) }, func(m *machine) {
			Expect(m.Reboots()).To(BeNumerically("<=", 2))
		})
	})

	It("finishes a rollback after a power cut at any step of it", func() {
		atEveryWrite(func(m *machine) { m.try(bad(dear)) }, func(m *machine) {
			m.running += timeout
			_, _ = m.guard.check(m.ctx)
		}, func(m *machine) {
			Expect(m.status().Rollback).To(HaveField("Config", "bad"))
			Expect(m.Reboots()).To(BeNumerically("<=", 3))
		})
	})

	It("blames the change for a second crash while it is written", func() {
		for range 2 {
			Expect(m.status().Rollback).To(BeNil())
			m.dieWriting()
			m.boot()
			m.pass(0)
		}
		Expect(m.status().Rollback).To(And(HaveField("Config", "bad"), HaveField("Reason", ContainSubstring("went down twice"))))
	})

	It("does not excuse a unit for having failed in a config that is undone", func() {
		m.try(bad(dear, fixture.Unit("agent.service", "[Service]\n"+simhost.FailsToStart+"\n[Install]\nWantedBy=multi-user.target\n")))
		Expect(m.UnitFailed("agent.service")).To(BeTrue())
		m.pass(timeout)
		Expect(m.write(bad(dear))).To(Succeed())
		Expect(m.status().Trial.Settings.Baseline.Failed).To(BeEmpty())
	})

	It("restores the files even if the old packages cannot be fetched", func() {
		packages, err := m.UseApt(map[string]simhost.Package{"tool": {}, "culprit": {}})
		Expect(err).NotTo(HaveOccurred())
		good := m.status().Current
		good.Name, good.Spec.Extensions = "packaged", []string{"tool"}
		m.try(good)
		Expect(m.engine.Commit(m.ctx)).To(Succeed())
		worse := bad(dear)
		worse.Spec.Extensions = []string{"culprit"}
		m.try(worse)
		delete(packages.Repository, "tool")

		m.runOut()
		Expect(m.read(dear)).To(Equal("good"))
		Expect(packages.States).To(BeEmpty())
		Expect(m.status().Trial).To(And(HaveField("Target.Name", "packaged"), HaveField("Target.Incomplete", true), HaveField("LastGood", true)))
	})
})

var _ = Describe("The guard's installation", func() {
	var m *machine
	BeforeEach(func() { m = newMachine() })

	It("is repaired before a change, and otherwise left alone", func() {
		commands := len(m.Commands())
		Expect(m.installer("one").Install(m.ctx)).To(Succeed())
		Expect(m.Commands()).To(HaveLen(commands))

		Expect(os.Remove(m.Path(change.GuardUnitFile))).To(Succeed())
		Expect(os.Symlink(os.DevNull, m.Path(change.GuardUnitFile))).To(Succeed())
		Expect(m.installer("one").Install(m.ctx)).To(Succeed())
		Expect(m.read(change.GuardUnitFile)).To(And(
			ContainSubstring("ExecStart="+programFile+" guard"), ContainSubstring("Before="+change.ModulesUnit+" sysinit.target")))
	})

	It("follows the daemon's version, unless that cannot run on the host", func() {
		Expect(m.installer("two").Upgrade(m.ctx)).To(Succeed())
		Expect(m.read(programFile)).To(Equal("two"))
		Expect(m.Commands()).To(ContainElement("systemctl restart -- " + change.GuardUnit))

		m.FailCommand(".machinist-machinist version", os.ErrPermission)
		Expect(m.installer("three").Install(m.ctx)).To(BeAssignableToTypeOf(&change.RefusedError{}))
		Expect(m.read(programFile)).To(Equal("two"))
	})

	It("can be removed, and is then not brought back by an upgrade", func() {
		Expect(Remove(m.ctx, m.Host.Host())).To(Succeed())
		Expect(m.installer("two").Upgrade(m.ctx)).To(Succeed())
		for _, name := range []string{change.GuardDir, change.GuardUnitFile, "/etc/systemd/system/emergency.target.wants"} {
			Expect(m.Path(name)).NotTo(BeAnExistingFile())
		}
	})
})

var _ = Describe("A journal's excerpt", func() {
	It("is capped, plain, and has the last lines of every part", func() {
		var talkative []string
		for i := range 100 {
			talkative = append(talkative, fmt.Sprint(i, strings.Repeat("x", 1000)))
		}
		lines := excerpt([][]string{talkative, {"first", "\x1b[2Jlast"}, {"first"}})
		Expect(len(strings.Join(lines, ""))).To(BeNumerically("<=", maxJournal))
		Expect(lines[len(lines)-3:]).To(HaveExactElements(HavePrefix("99x"), " [2Jlast", "first"))
	})
})
