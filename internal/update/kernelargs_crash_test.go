package update

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/test/simhost"
)

var _ = Describe("Kernel arguments, when their update is interrupted", func() {
	rebooting := change.Plan{Actions: change.Actions{{Type: change.Reboot}}}
	grub := func(m machine) { Expect(m.InstallGRUB()).To(Succeed()) }
	// ours returns what follows the host's last argument.
	ours := func(m machine) string {
		_, args, _ := strings.Cut(kargsRunning(m), "quiet")
		return strings.TrimSpace(args)
	}

	DescribeTable("end wholly old or new, and are not lost", func(install func(machine), from, to string) {
		dir, target := scratch(), kargsConfig("new", to)
		start := func() machine {
			Expect(os.RemoveAll(dir)).To(Succeed())
			m := machineIn(dir, Default)
			install(m)
			m.update(kargsConfig("old", from))
			return m
		}
		var ops []host.Op
		m := start()
		trees, lines := map[string]map[string]string{"old": m.snapshot()}, map[string]string{"old": from, "new": to}
		m.SetHook(func(op host.Op) error { ops = append(ops, op); return nil })
		Expect(m.Apply(m.ctx, target, rebooting)).To(Succeed())
		trees["new"] = m.snapshot()

		for n, op := range simhost.FaultPoints(ops, false) {
			By(fmt.Sprintf("operation %d: %v", n, op))
			m := start()
			m.FailAt(n, syscall.EIO)
			if err := m.Apply(m.ctx, target, rebooting); err != nil {
				Expect(m.snapshot()).To(Equal(trees["old"]))
				Expect(m.planFor(kargsConfig("old", from)).Empty()).To(BeTrue())
			} else {
				Expect(m.snapshot()).To(Equal(trees["new"]))
			}

			m = start()
			m.KillAt(n)
			_ = m.Apply(m.ctx, target, rebooting)
			Expect(m.Boot()).To(Succeed())
			if m.finish() == nil {
				name := m.status().Current.Name
				Expect(m.snapshot()).To(Equal(trees[name]))
				Expect(ours(m)).To(Equal(lines[name]))
			} else {
				Expect(m.Path("/run/ostree-booted")).To(BeARegularFile(), "only a staged deployment can be lost")
				Expect(ours(m)).To(Equal(from))
			}
			m.update(target)
			Expect(ours(m)).To(Equal(to))
		}
	},
		Entry("added under GRUB", grub, "", "a b"),
		Entry("removed under GRUB", grub, "a b", ""),
		Entry("changed by grubby", func(m machine) { kargsGrubby(m, "ro quiet") }, "a b", "b c"),
		Entry("changed by rpm-ostree", func(m machine) { kargsOSTree(m, "rw quiet") }, "a b", "b c"),
	)

	It("change nothing when any one read fails", func() {
		m, target := kargsGRUBMachine(), kargsConfig("new", "b")
		m.update(kargsConfig("old", "a"))
		old := m.snapshot()
		for n := 1; ; n += simhost.Stride() {
			reads := 0
			m.SetHook(func(op host.Op) error {
				if op.Kind == host.OpRead {
					if reads++; reads == n {
						return syscall.EIO
					}
				}
				return nil
			})
			err := m.Apply(m.ctx, target, rebooting)
			if m.Heal(); err == nil {
				Expect(n).To(BeNumerically(">", 50))
				return
			}
			Expect(m.snapshot()).To(Equal(old), "read %d", n)
		}
	})

	Context("just before its end", func() {
		var old map[string]string
		interrupted := func() machine {
			m := kargsGRUBMachine()
			m.update(kargsConfig("old", "a"))
			old = m.snapshot()
			m.SetHook(func(op host.Op) error {
				if op == (host.Op{Kind: host.OpRename, Path: change.StateDir + "/" + stateFile}) {
					return simhost.ErrKilled
				}
				return nil
			})
			Expect(m.Apply(m.ctx, kargsConfig("new", "b"), rebooting)).To(MatchError(simhost.ErrKilled))
			m.Heal()
			return m
		}

		It("survive a power cut at any operation of the recovery, which runs no update-grub", func() {
			for n, done := 1, false; !done; n += simhost.Stride() {
				m, writes := interrupted(), 0
				before := len(m.Commands())
				m.SetHook(func(op host.Op) error {
					if op.Kind != host.OpRead {
						if writes++; writes == n {
							return simhost.ErrKilled
						}
					}
					return nil
				})
				done = m.Recover(m.ctx) == nil
				m.Heal()
				Expect(m.Boot()).To(Succeed())
				Expect(m.finish()).To(Succeed())
				Expect(m.snapshot()).To(Equal(old))
				Expect(ours(m)).To(Equal("a"))
				Expect(slices.Concat([]string{"systemctl reboot"}, m.Commands()[before:])).To(HaveEach("systemctl reboot"))
			}
		})

		It("do not bring back a menu that is older than somebody else's change", func() {
			m := interrupted()
			m.write("/etc/default/grub", "GRUB_CMDLINE_LINUX=since\n", 0o644)
			Expect(m.UpdateGRUB()).To(Succeed())
			Expect(m.Recover(m.ctx)).To(Succeed())
			Expect(m.Boot()).To(Succeed())
			Expect(kargsRunning(m)).To(HaveSuffix(" ro since a"))
		})
	})
})
