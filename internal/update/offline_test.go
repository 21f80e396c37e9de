package update

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/test/simhost"
)

var _ = Describe("The rescue of a root that crashed in an update", func() {
	// rescue takes the root to a target offline, and then lets the host recover.
	rescue := func(m machine, target Target, pending string) {
		GinkgoHelper()
		offline, ran := m, len(m.Commands())
		offline.Engine = m.Offline()
		Expect(offline.planFor(target).Deferred).To(ContainElement("undo an interrupted change of " + pending))
		Expect(offline.open(target)).To(Succeed())
		Expect(offline.Forget(m.ctx)).To(ContainElement("the record of pendingUndo"))
		Expect(m.Commands()).To(HaveLen(ran))

		Expect(m.Boot()).To(Succeed())
		Expect(m.Preview(m.ctx, target)).Error().To(MatchError(ErrInterrupted))
		Expect(m.status().Trial).To(HaveField("Stage", Rebooting))
		Expect(m.finish()).To(Succeed())
		Expect(m.Forget(m.ctx)).NotTo(ContainElement("the record of pendingUndo"))
	}

	It("removes packages later, and spares the files of the host and of the rescue", func() {
		m, db := pkgMachine(scratch(), (*simhost.Host).UseApt)
		m.write(pkgConf, "the administrator's", 0o600)
		m.killBeforeState(pkgConfig("agent tool", file(pkgConf, "ours")))
		rescue(m, config("rescue", file("/etc/tool.conf", "rescued")), "packages")
		Expect(pkgPresent(db)).To(Equal(pkgStates("base")))
		Expect(m.read(pkgConf)).To(Equal("the administrator's"))
		Expect(m.read("/etc/tool.conf")).To(Equal("rescued"))
	})

	It("goes back to the OS image later", func() {
		m, images := imageMachine(scratch(), (*simhost.Host).UseBootc, "")
		m.killBeforeState(imageConfig(imageOne))
		rescue(m, Target{}, "the OS image")
		Expect(images.Booted.Image).To(Equal(imageStock))
	})

	DescribeTable("takes kernel arguments back later", func(install func(*simhost.Host) error, meanwhile func(machine)) {
		m := newMachine()
		Expect(install(m.Host)).To(Succeed())
		target := config("arguments")
		target.Spec.KernelArguments = []string{"pending=1"}
		m.killBeforeState(target)
		meanwhile(m)
		rescue(m, Target{}, "kernel arguments")
		Expect(m.read("/proc/cmdline")).NotTo(ContainSubstring("pending=1"))
	},
		Entry("through grubby", func(h *simhost.Host) error { _, err := h.InstallGrubby("ro"); return err }, func(machine) {}),
		Entry("from a menu that somebody has generated since", func(h *simhost.Host) error { return h.InstallGRUB() }, func(m machine) {
			m.write("/boot/grub/grub.cfg", m.read("/boot/grub/grub.cfg")+"# newer\n", 0o600)
		}),
	)
})
