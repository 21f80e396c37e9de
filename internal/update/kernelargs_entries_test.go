package update

import (
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/machinist-dev/machinist/test/simhost"
)

// kargsInstaller gives a host boot entries with the given arguments.
type kargsInstaller func(m machine, line string) *simhost.BootEntries

func kargsGrubby(m machine, line string) *simhost.BootEntries {
	entries, err := m.InstallGrubby(line, line)
	m.Expect(err).NotTo(HaveOccurred())
	return entries
}

func kargsOSTree(m machine, line string) *simhost.BootEntries {
	entries, err := m.InstallKargs(line)
	m.Expect(err).NotTo(HaveOccurred())
	return entries
}

// kargsEdits returns the commands that have changed boot entries.
func kargsEdits(m machine) []string {
	return slices.DeleteFunc(m.Commands(), func(line string) bool {
		return !strings.Contains(line, "--update-kernel") && !strings.HasPrefix(line, "rpm-ostree kargs --")
	})
}

var _ = Describe("Kernel arguments in boot entries", func() {
	var m machine
	BeforeEach(func() { m = newMachine() })

	DescribeTableSubtree("that are edited", func(install kargsInstaller) {
		It("keep their order and repeats, after the host's own", func() {
			entries := install(m, "ro console=tty0 quiet")
			target := kargsConfig("a", "console=ttyS0 "+kargsHugePages+" quiet")
			m.update(target)
			Expect(entries.Lines).To(HaveEach("ro console=tty0 quiet console=ttyS0 " + kargsHugePages + " quiet"))
			Expect(m.planFor(target).Empty()).To(BeTrue())

			m.update(Target{})
			Expect(entries.Lines).To(HaveEach("ro console=tty0 quiet"))
			Expect(m.Reboots()).To(Equal(2))
			commands := m.Commands()
			Expect(m.planFor(Target{}).Empty()).To(BeTrue())
			Expect(m.Commands()).To(Equal(commands))
		})

		It("keep each of the host's counts of huge pages with its size", func() {
			entries := install(m, "ro "+kargsHugePages)
			m.update(kargsConfig("a", "hugepages=8"))
			Expect(entries.Lines).To(HaveEach("ro " + kargsHugePages + " hugepages=8"))
		})

		It("cost nothing, and stay the host's, if it has them already", func() {
			entries := install(m, "ro nosmt quiet")
			m.update(kargsConfig("a", "nosmt"))
			m.update(Target{})
			Expect(entries.Lines).To(HaveEach("ro nosmt quiet"))
			Expect(kargsEdits(m)).To(BeEmpty())
			Expect(m.Reboots()).To(BeZero())
		})

		It("are added if the host has them but overrides them", func() {
			entries := install(m, "iommu=pt iommu=off")
			m.update(kargsConfig("a", "iommu=pt"))
			Expect(entries.Lines).To(HaveEach("iommu=pt iommu=off iommu=pt"))
		})

		It("can be removed when somebody has already removed them", func() {
			entries := install(m, "ro quiet")
			m.update(kargsConfig("a", "quiet nosmt"))
			for i := range entries.Lines {
				entries.Lines[i] = "ro quiet"
			}
			m.update(Target{})
			Expect(kargsRunning(m)).To(HaveSuffix("ro quiet"))
		})

		It("are somebody else's if they come back after their removal", func() {
			entries := install(m, "ro")
			m.update(kargsConfig("a", "a b"))
			m.update(kargsConfig("b", "a"))
			for i := range entries.Lines {
				entries.Lines[i] += " b"
			}
			m.update(Target{})
			Expect(entries.Lines).To(HaveEach("ro b"))
		})

		It("are refused if the tool would not treat them, or a neighbour, as text", func() {
			install(m, "ro memmap=1G$0")
			Expect(m.refusal(kargsConfig("a", "a=$b")).Reason).To(ContainSubstring(`the "$" in "a=<masked>"`))
			Expect(m.refusal(kargsConfig("a", "memmap=2G!4G")).Reason).To(ContainSubstring(`the "$" in "memmap=<masked>"`))
		})

		It("are deferred offline", func() {
			install(m, "ro")
			rescue := m
			rescue.Engine = m.Offline()
			Expect(rescue.open(kargsConfig("a", "nosmt"))).To(Succeed())
			Expect(m.Commands()).To(BeEmpty())
			m.update(kargsConfig("a", "nosmt"))
			Expect(kargsRunning(m)).To(HaveSuffix("ro nosmt"))
		})

		It("leave the host's own as they were, after any configs, finished or not", func() {
			lists := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a=1", "a=2", "b", "c=1"}), 0, 4)
			withKey := func(line, key string) []string {
				return slices.DeleteFunc(strings.Fields(line), func(arg string) bool { return !strings.HasPrefix(arg, key) })
			}
			rapid.Check(GinkgoT(), func(t *rapid.T) {
				m := machineIn(scratch(), NewGomega(func(message string, _ ...int) { t.Fatal(message) }))
				own := "ro " + strings.Join(lists.Draw(t, "own"), " ")
				entries := install(m, own)
				for range 3 {
					m.Expect(m.open(kargsConfig("a", strings.Join(lists.Draw(t, "wanted"), " ")))).To(Succeed())
					switch rapid.SampledFrom([]string{"finish", "power cut", "supersede"}).Draw(t, "then") {
					case "finish":
						m.Expect(m.finish()).To(Succeed())
					case "power cut":
						m.Expect(m.Boot()).To(Succeed())
					}
				}
				m.update(Target{})
				for _, line := range append(entries.Lines, kargsRunning(m)) {
					for _, key := range []string{"a", "b", "c"} {
						m.Expect(withKey(line, key)).To(Equal(withKey(own, key)))
					}
				}
			})
		})
	},
		Entry("by grubby", kargsInstaller(kargsGrubby)),
		Entry("by rpm-ostree", kargsInstaller(kargsOSTree)),
	)

	It("are given to grubby with the host's arguments of the same key", func() {
		kargsGrubby(m, "ro console=tty0 quiet")
		m.update(kargsConfig("a", "console=ttyS0 debug debug"))
		m.update(Target{})
		Expect(kargsEdits(m)).To(Equal([]string{
			"grubby --update-kernel=ALL --remove-args=console debug --args=console=tty0 console=ttyS0 debug debug",
			"grubby --update-kernel=ALL --remove-args=console debug debug --args=console=tty0",
		}))
		Expect(m.Commands()).To(ContainElement("sync --file-system /boot /etc"))
	})

	It("are refused if grubby would make unlike entries alike", func() {
		kargsGrubby(m, "ro console=tty0").Lines[1] = "ro console=tty1"
		Expect(m.refusal(kargsConfig("a", "console=ttyS0")).Reason).To(ContainSubstring(`another has "console=<masked>"`))
		m.update(kargsConfig("a", "nosmt"))
	})

	It("fail before the reboot if the tool ignores them", func() {
		kargsGrubby(m, "ro")
		Expect(m.Install("/usr/sbin/grubby", func(...string) ([]byte, error) { return []byte(`args="ro"`), nil })).To(Succeed())
		Expect(m.open(kargsConfig("a", "nosmt"))).To(MatchError(ContainSubstring(`grubby was given "nosmt", but wrote ""`)))
	})

	It("are given to rpm-ostree in one transaction, on top of a pending deployment", func() {
		entries := kargsOSTree(m, "rw $ignition_firstboot console=tty0")
		m.update(kargsConfig("a", "console=ttyS0 nosmt"))
		entries.Staged = entries.Lines[0] + " pending"
		m.update(Target{})
		Expect(kargsEdits(m)).To(Equal([]string{
			"rpm-ostree kargs --delete=console=tty0 --append=console=tty0 --append=console=ttyS0 --append=nosmt",
			"rpm-ostree kargs --delete=console=tty0 --delete=console=ttyS0 --delete=nosmt --append=console=tty0",
		}))
		Expect(kargsRunning(m)).To(Equal("rw $ignition_firstboot pending console=tty0"))
	})

	DescribeTable("are not committed, and are staged again, when a power cut loses the deployment", func(wanted, complaint string) {
		kargsOSTree(m, "rw")
		m.update(kargsConfig("a", "a b"))
		target := kargsConfig("b", wanted)
		Expect(m.open(target)).To(Succeed())
		Expect(m.Boot()).To(Succeed())
		Expect(m.finish()).To(MatchError(ContainSubstring(complaint)))
		m.update(target)
		Expect(kargsRunning(m)).To(Equal("rw " + wanted))
	},
		Entry("that adds one", "a c", `lacks "c"`),
		Entry("that removes one", "a", `still has "b"`),
	)
})
