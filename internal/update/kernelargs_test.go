package update

import (
	"errors"
	"os"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/update/kernelargs"
	"github.com/machinist-dev/machinist/test/simhost"
)

const (
	kargsHugePages = "hugepagesz=1G hugepages=4 hugepagesz=2M hugepages=512"
	kargsStock     = "BOOT_IMAGE=/boot/vmlinuz root=/dev/vda1 ro console=ttyS0 quiet"
)

func kargsConfig(name, arguments string, items ...item) Target {
	target := config(name, items...)
	target.Spec.KernelArguments = []string{arguments}
	return target
}

func kargsGRUBMachine() machine {
	m := newMachine()
	Expect(m.InstallGRUB()).To(Succeed())
	return m
}

func kargsRunning(m machine) string { return strings.TrimSpace(m.read("/proc/cmdline")) }

func kargsRecord(m machine) kernelargs.Record {
	GinkgoHelper()
	var record kernelargs.Record
	Expect(m.locked(m.ctx, func(s *session) error { record = s.state.Records.KernelArguments; return nil })).To(Succeed())
	return record
}

func kargsDrifts(m machine) []change.Drift {
	GinkgoHelper()
	found, err := m.Inspect(m.ctx, func(paths []string) { Expect(paths).To(ContainElement(change.GRUBDropIn)) })
	Expect(err).NotTo(HaveOccurred())
	return found.Drifts
}

var _ = Describe("Kernel arguments", func() {
	It("are refused on a host that has no means to set them", func() {
		refused := newMachine().refusal(kargsConfig("a", "nosmt"))
		Expect(refused.Subject).To(Equal("spec.kernelArguments"))
		Expect(refused.Permanent).To(BeFalse())
	})

	Context("under GRUB", func() {
		var (
			m        machine
			pristine map[string]string
		)
		BeforeEach(func() {
			m = kargsGRUBMachine()
			pristine = m.snapshot()
		})

		It("keep their order and repeats, cost one reboot, and leave nothing behind", func() {
			target := kargsConfig("a", kargsHugePages)
			Expect(m.planFor(target).Actions).To(Equal(change.Actions{{Type: change.Reboot}}))
			Expect(m.planFor(target).Settings).To(ContainElement(`add kernel argument "hugepages=<masked>"`))
			m.update(target)
			Expect(kargsRunning(m)).To(Equal(kargsStock + " " + kargsHugePages))

			commands := m.Commands()
			Expect(m.planFor(target).Empty()).To(BeTrue())
			Expect(m.Commands()).To(Equal(commands))

			const reordered = "hugepagesz=2M hugepages=512 hugepagesz=1G hugepages=4"
			m.update(kargsConfig("b", reordered))
			Expect(kargsRunning(m)).To(Equal(kargsStock + " " + reordered))

			Expect(m.planFor(Target{}).Released).To(ContainElement(`kernel argument "hugepages=<masked>"`))
			m.update(Target{})
			Expect(kargsRunning(m)).To(Equal(kargsStock))
			Expect(m.Reboots()).To(Equal(3))
			Expect(m.snapshot()).To(Equal(pristine))
			Expect(kargsRecord(m)).To(BeZero())
		})

		It("leave the host's own argument when they give up an equal one", func() {
			m.update(kargsConfig("a", "quiet nosmt"))
			Expect(kargsRunning(m)).To(Equal(kargsStock + " quiet nosmt"))
			m.update(Target{})
			Expect(kargsRunning(m)).To(Equal(kargsStock))
		})

		It("cost no reboot if the host already runs them", func() {
			m.update(kargsConfig("a", "quiet"))
			Expect(m.Reboots()).To(BeZero())
		})

		It("can move into the host's own settings", func() {
			m.update(kargsConfig("a", "nosmt"))
			m.update(config("b", file("/etc/default/grub", "GRUB_CMDLINE_LINUX=nosmt\n")))
			Expect(kargsRunning(m)).To(HaveSuffix(" ro nosmt"))
		})

		It("can be removed when somebody has already removed them", func() {
			m.update(kargsConfig("a", "nosmt"))
			Expect(os.RemoveAll(m.Path("/etc/default/grub.d"))).To(Succeed())
			m.update(Target{})
			Expect(kargsRunning(m)).To(Equal(kargsStock))
			Expect(m.snapshot()).To(Equal(pristine))
		})

		It("reach the kernel as text", func() {
			m.update(kargsConfig("a", "memmap=4G$0x100 a=$(reboot);`id` b={x}|&<>#* dyndbg=\"file a.c  +p\""))
			Expect(kargsRunning(m)).To(Equal(kargsStock + " memmap=4G$0x100 a=$(reboot);`id` b={x}|&<>#* \"dyndbg=file a.c  +p\""))
		})

		It("include Ignition's shouldExist, once", func() {
			m.update(kargsConfig("a", "a b", func(c *types.Config) { c.KernelArguments.ShouldExist = []types.KernelArgument{"b", "c"} }))
			Expect(kargsRunning(m)).To(Equal(kargsStock + " a b c"))
		})

		DescribeTable("are refused, by name", func(target Target, reason string) {
			Expect(m.refusal(target)).To(MatchError(ContainSubstring(reason)))
		},
			Entry("with a single quote", kargsConfig("a", "a='"), `spec.kernelArguments: GRUB cannot pass on the "'" in "a=<masked>"`),
			Entry("with an open quote", kargsConfig("a", `a="b`), `spec.kernelArguments: word 1 may have double quotes`),
			Entry("in shouldNotExist", config("a", func(c *types.Config) {
				c.KernelArguments.ShouldNotExist = []types.KernelArgument{"quiet"}
			}), "spec.config.kernelArguments.shouldNotExist"),
			Entry("as a file over the drop-in", config("a", file(change.GRUBDropIn, "")), "from spec.kernelArguments"),
			Entry("beside a file over the menu", kargsConfig("a", "a", file(simhost.GRUBMenu, "")), simhost.GRUBMenu),
		)

		It("cannot be fought over through a symlink", func() {
			m.symlink("/etc/grubs", "default/grub.d")
			Expect(m.refusal(config("a", file("/etc/grubs/zz-machinist.cfg", ""))).Reason).To(ContainSubstring(change.GRUBDropIn))
		})

		It("are refused where update-grub has no menu to update", func() {
			Expect(os.Remove(m.Path(simhost.GRUBMenu))).To(Succeed())
			Expect(m.refusal(kargsConfig("a", "a")).Reason).To(ContainSubstring("no menu"))
		})

		It("change nothing if a later drop-in overrides them", func() {
			m.write("/etc/default/grub.d/zzz.cfg", "GRUB_CMDLINE_LINUX_DEFAULT=quiet\n", 0o644)
			before := m.snapshot()
			Expect(m.open(kargsConfig("a", "nosmt"))).To(MatchError(ContainSubstring(`update-grub leaves "nosmt" out`)))
			Expect(m.snapshot()).To(Equal(before))
		})

		It("change nothing, and block nothing, while update-grub is broken", func() {
			Expect(m.Install("/usr/sbin/update-grub", func(...string) ([]byte, error) { return nil, errors.New("broken") })).To(Succeed())
			Expect(m.open(kargsConfig("a", "nosmt"))).To(MatchError(ContainSubstring("broken")))
			Expect(m.snapshot()).To(Equal(pristine))
			m.update(config("b", file("/etc/motd", "")))
		})

		It("need a reboot when they are configured but not running", func() {
			target := kargsConfig("a", "nosmt")
			m.update(target)
			Expect(m.SetCommandLine(kargsStock)).To(Succeed())
			Expect(m.planFor(target)).To(And(HaveField("Settings", BeEmpty()), HaveField("NeedsReboot()", BeTrue())))
		})

		It("are not committed unless the kernel runs them, and can then be reverted", func() {
			const stubborn = kargsStock + " builtin"
			Expect(m.SetCommandLine(stubborn)).To(Succeed())
			m.OnBoot(func() error { return m.SetCommandLine(stubborn) })
			Expect(m.open(kargsConfig("a", "builtin nosmt"))).To(Succeed())
			Expect(m.finish()).To(MatchError(HaveSuffix(`spec.kernelArguments: the running kernel lacks "nosmt", or has it out of order`)))
			Expect(m.status().Current).To(BeZero())

			m.update(Target{})
			Expect(m.snapshot()).To(Equal(pristine))
		})

		It("are not committed as removed while the kernel still runs them", func() {
			m.update(kargsConfig("a", "quiet nosmt"))
			m.OnBoot(func() error { return m.SetCommandLine(kargsStock + " quiet nosmt") })
			Expect(m.open(kargsConfig("b", "nosmt"))).To(Succeed())
			Expect(m.finish()).To(MatchError(HaveSuffix(`spec.kernelArguments: the running kernel still has "quiet"`)))
			m.update(kargsConfig("a", "quiet nosmt"))
		})

		DescribeTable("share their folder with the config's files, and the last to leave takes it along", func(steps ...string) {
			for _, step := range append(steps, "") {
				target := config("c")
				if strings.Contains(step, "file") {
					target = config("c", file("/etc/default/grub.d/50-own.cfg", "GRUB_TIMEOUT=1\n"))
				} else if strings.Contains(step, "folder") {
					target = config("c", directory("/etc/default/grub.d", 0o700, false))
				}
				if strings.Contains(step, "arguments") {
					target.Spec.KernelArguments = []string{"nosmt"}
				}
				m.update(target)
				Expect(m.planFor(target).Empty()).To(BeTrue())
			}
			Expect(m.snapshot()).To(Equal(pristine))
			Expect(kargsRecord(m)).To(BeZero())
		},
			Entry(nil, "file arguments"),
			Entry(nil, "file", "arguments"),
			Entry(nil, "arguments", "file"),
			Entry(nil, "file", "file arguments", "arguments"),
			Entry(nil, "arguments", "file arguments", "file"),
			Entry(nil, "arguments", "folder arguments", "folder"),
			Entry(nil, "folder", "folder arguments", "arguments"),
		)

		It("leave a folder that the host had, though the config has changed its mode", func() {
			Expect(os.Mkdir(m.Path("/etc/default/grub.d"), 0o755)).To(Succeed())
			before := m.snapshot()
			m.update(config("a", directory("/etc/default/grub.d", 0o700, false)))
			m.update(kargsConfig("b", "nosmt"))
			m.update(Target{})
			Expect(m.snapshot()).To(Equal(before))
		})

		Context("when the drop-in has drifted", func() {
			target := kargsConfig("a", "nosmt")
			BeforeEach(func() {
				m.update(target)
				Expect(kargsDrifts(m)).To(BeEmpty())
				m.write(change.GRUBDropIn, "", 0o644)
				Expect(m.UpdateGRUB()).To(Succeed())
				Expect(kargsDrifts(m)).To(ConsistOf(change.Drift{Path: change.GRUBDropIn, Problem: "content mismatch"}))
			})

			It("are put right without a reboot", func() {
				m.update(target)
				Expect(kargsDrifts(m)).To(BeEmpty())
				Expect(m.read(simhost.GRUBMenu)).To(ContainSubstring("nosmt"))
				Expect(m.Reboots()).To(Equal(1))
			})

			It("are left alone on request, until the config wants others", func() {
				m.Engine = m.With(Options{IgnoreDrift: func(name string) bool { return name == change.GRUBDropIn }})
				m.update(kargsConfig("b", "nosmt", file("/etc/new", "")))
				Expect(kargsRunning(m)).To(Equal(kargsStock))
				m.update(kargsConfig("c", "nosmt a"))
				Expect(kargsRunning(m)).To(Equal(kargsStock + " nosmt a"))
			})
		})

		Context("offline", func() {
			target := kargsConfig("a", "nosmt")
			offline := func(target Target) []string {
				GinkgoHelper()
				rescue, commands := m, m.Commands()
				rescue.Engine = m.Offline()
				deferred := rescue.planFor(target).Deferred
				Expect(rescue.open(target)).To(Succeed())
				Expect(m.Commands()).To(Equal(commands))
				return deferred
			}

			It("are written, and finished by the first update", func() {
				Expect(offline(target)).To(ConsistOf("run update-grub"))
				Expect(m.read(change.GRUBDropIn)).To(ContainSubstring("nosmt"))
				m.update(target)
				Expect(kargsRunning(m)).To(Equal(kargsStock + " nosmt"))
			})

			It("need no further reboot if the image's builder has run update-grub", func() {
				offline(target)
				Expect(errors.Join(m.UpdateGRUB(), m.Boot())).To(Succeed())
				Expect(m.planFor(target).Actions).To(BeEmpty())
			})

			It("are reverted in full if the menu never had them", func() {
				offline(target)
				Expect(offline(Target{})).To(BeEmpty())
				Expect(m.snapshot()).To(Equal(pristine))
				Expect(kargsRecord(m)).To(BeZero())
			})

			It("are taken out of the menu by the next update otherwise", func() {
				m.update(target)
				Expect(offline(Target{})).To(ConsistOf("run update-grub"))
				m.update(Target{})
				Expect(kargsRunning(m)).To(Equal(kargsStock))
				Expect(m.snapshot()).To(Equal(pristine))
			})

			It("are deferred as a whole on a root with no boot loader", func() {
				m = newMachine()
				Expect(offline(target)).To(ConsistOf(`set the kernel arguments to "nosmt"`))
				Expect(kargsRecord(m)).To(BeZero())
			})
		})
	})
})
