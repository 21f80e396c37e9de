package update

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/test/simhost"
)

const (
	imageStock = "example.com/stock:1"
	imageOne   = "example.com/os:1"
	imageTwo   = "example.com/os:2"
	// imageSigned is how rpm-ostree spells an image whose signature it checks.
	imageSigned = "ostree-image-signed:docker://"
)

func imageConfig(url string, extensions ...string) Target {
	target := config("image " + url)
	target.Spec.OSImageURL, target.Spec.Extensions = url, extensions
	return target
}

type imageTool func(*simhost.Host, string, ...string) (*simhost.Images, error)

func imageMachine(dir string, use imageTool, prefix string) (machine, *simhost.Images) {
	GinkgoHelper()
	Expect(os.RemoveAll(dir)).To(Succeed())
	m := machineIn(dir, Default)
	images, err := use(m.Host, prefix+imageStock, prefix+imageStock, prefix+imageOne, prefix+imageTwo, "usbguard", "sysstat")
	Expect(err).NotTo(HaveOccurred())
	return m, images
}

// imageAtEveryOp interrupts an update at each operation in each way, and has
// check judge what is left.
func imageAtEveryOp(start func() machine, target Target, check func(applied bool)) {
	m := start()
	var ops []host.Op
	m.SetHook(func(op host.Op) error { ops = append(ops, op); return nil })
	Expect(m.Apply(m.ctx, target, pkgReboot)).To(Succeed())
	for _, fault := range []error{syscall.EIO, simhost.ErrKilled} {
		for n, op := range simhost.FaultPoints(ops, !errors.Is(fault, simhost.ErrKilled)) {
			By(fmt.Sprintf("operation %d: %v: %v", n, op, fault))
			if m.status().Trial != nil {
				m = start()
			}
			m.Engine = New(m.Host.Host())
			m.FailAt(n, fault)
			_ = m.Apply(m.ctx, target, pkgReboot)
			m.Heal()
			Expect(m.Recover(m.ctx)).To(Succeed())
			trial := m.status().Trial
			Expect(trial).To(Or(BeNil(), HaveField("Stage", Rebooting)))
			check(trial != nil)
		}
	}
}

var _ = DescribeTableSubtree("An OS image", func(use imageTool, prefix string, commands []string) {
	var (
		m      machine
		images *simhost.Images
	)
	BeforeEach(func() { m, images = imageMachine(scratch(), use, prefix) })

	It("is booted, and gives way to the original when the field is cleared", func() {
		Expect(m.planFor(imageConfig(imageOne))).To(And(HaveField("Settings", []string{"boot OS image " + imageOne}), HaveField("NeedsReboot()", true)))
		m.update(imageConfig(imageOne))
		Expect(m.planFor(imageConfig(imageOne)).Empty()).To(BeTrue())
		m.update(imageConfig(imageTwo))
		Expect(images.Booted.Image).To(Equal(prefix + imageTwo))

		Expect(m.planFor(Target{}).Released).To(Equal([]string{"OS image " + imageTwo}))
		m.update(Target{})
		Expect(images.Booted.Image).To(Equal(prefix + imageStock))

		By("leaving the host's image alone from then on")
		images.Booted.Image = prefix + imageTwo
		ran := len(m.Commands())
		Expect(m.planFor(Target{}).Empty()).To(BeTrue())
		Expect(m.Commands()).To(HaveLen(ran))
		m.update(imageConfig(imageOne))
		m.update(Target{})
		Expect(images.Booted.Image).To(Equal(prefix + imageTwo))
	})

	It("costs nothing where the host has booted it", func() {
		m.update(imageConfig(imageStock))
		m.update(Target{})
		Expect(m.Reboots()).To(BeZero())
	})

	It("is pulled once without being armed, and then needs no registry", func() {
		for range 2 {
			Expect(m.Download(m.ctx, imageConfig(imageOne))).To(Succeed())
			Expect(images.Next().Image).To(Equal(prefix + imageStock))
			images.Available = nil
		}
		m.update(imageConfig(imageOne))
		Expect(images.Booted.Image).To(Equal(prefix + imageOne))
		Expect(m.Commands()).To(ContainElements(commands))
	})

	It("fails before the drain if the registry lacks it", func() {
		Expect(m.Download(m.ctx, imageConfig("example.com/none"))).To(MatchError(HavePrefix("spec.osImageURL: cannot pull example.com/none")))
	})

	It("is not committed unless the host has booted it, also when it is removed", func() {
		for _, target := range []Target{imageConfig(imageOne), {}} {
			Expect(m.open(target)).To(Succeed())
			images.Staged = nil
			Expect(m.finish()).To(MatchError(ContainSubstring("the host has booted")))
			m.update(target)
		}
		Expect(images.Booted.Image).To(Equal(prefix + imageStock))
	})

	It("is not booted if its config is withdrawn before the reboot", func() {
		Expect(m.open(imageConfig(imageOne))).To(Succeed())
		m.update(Target{})
		Expect(images.Booted.Image).To(Equal(prefix + imageStock))
	})

	It("is left to the daemon on a root that is not running", func() {
		m.Engine = m.Offline()
		Expect(m.planFor(imageConfig(imageOne)).Deferred).To(Equal([]string{"boot OS image " + imageOne}))
		Expect(m.Commands()).To(BeEmpty())
	})

	It("is staged exactly if its interrupted update counts as applied", func() {
		dir := scratch()
		imageAtEveryOp(func() machine {
			m, images = imageMachine(dir, use, prefix)
			m.update(config("none"))
			return m
		}, imageConfig(imageOne), func(applied bool) {
			if applied {
				Expect(images.Next().Image).To(Equal(prefix + imageOne))
			} else {
				Expect(images.Staged).To(BeNil())
			}
		})
	})

	It("is left again if the host has booted it from half an update", func() {
		m.SetHook(func(host.Op) error {
			if images.Staged != nil {
				return simhost.ErrKilled
			}
			return nil
		})
		Expect(m.open(imageConfig(imageOne))).To(MatchError(simhost.ErrKilled))
		Expect(m.Boot()).To(Succeed())
		m.Heal()
		Expect(images.Booted.Image).To(Equal(prefix + imageOne))
		Expect(m.finish()).To(Succeed())
		Expect(images.Booted.Image).To(Equal(prefix + imageStock))
	})
},
	Entry("through rpm-ostree", (*simhost.Host).UseRPMOSTreeImages, imageSigned, []string{
		"rpm-ostree rebase --download-only " + imageSigned + imageOne,
		"rpm-ostree rebase --cache-only " + imageSigned + imageOne,
	}),
	Entry("through bootc", (*simhost.Host).UseBootc, "", []string{
		"bootc switch --quiet --transport=registry --download-only --enforce-container-sigpolicy " + imageOne,
		"bootc switch --from-downloaded",
	}),
)

var _ = Describe("An OS image", func() {
	It("is refused on Debian", func() {
		Expect(newMachine().refusal(imageConfig(imageOne))).To(MatchError(HavePrefix("spec.osImageURL: this host does not boot from an image")))
	})

	It("is refused where bootc cannot pull without arming, and so are extensions", func() {
		m, images := imageMachine(scratch(), (*simhost.Host).UseBootc, "")
		images.OldBootc = true
		Expect(m.refusal(imageConfig(imageOne))).To(MatchError(ContainSubstring("--download-only")))
		Expect(m.refusal(pkgConfig("sysstat"))).To(MatchError(ContainSubstring("put the packages in the image")))
	})

	It("gives way to the OSTree branch that the host followed", func() {
		m := newMachine()
		images, err := m.UseRPMOSTreeImages("os:stable/x86_64", "os:stable/x86_64", "ostree-unverified-image:docker://"+imageOne)
		Expect(err).NotTo(HaveOccurred())
		m.update(imageConfig(imageOne))
		m.update(Target{})
		Expect(images.Booted.Image).To(Equal("os:stable/x86_64"))
	})

	Context("with extensions and kernel arguments on rpm-ostree", func() {
		var (
			m      machine
			images *simhost.Images
			dir    string
		)
		target := imageConfig(imageOne, "usbguard", "theirs")
		target.Spec.KernelArguments = []string{"nosmt"}
		deployment := func(image string, packages, arguments OmegaMatcher) OmegaMatcher {
			return And(HaveField("Image", imageSigned+image), HaveField("Packages", packages), HaveField("Arguments", arguments))
		}
		all := deployment(imageOne, ConsistOf("theirs", "usbguard"), ConsistOf("nosmt"))
		start := func() machine {
			m, images = imageMachine(dir, (*simhost.Host).UseRPMOSTreeImages, imageSigned)
			images.Booted.Packages = []string{"theirs"}
			m.update(imageConfig("", "sysstat"))
			return m
		}
		BeforeEach(func() { dir = scratch() })

		It("shares one deployment and one reboot", func() {
			start()
			Expect(m.Download(m.ctx, target)).To(Succeed())
			Expect(images.Staged).To(BeNil())
			m.update(target)
			Expect(images.Booted).To(all)
			Expect(m.Reboots()).To(Equal(2))
			m.update(Target{})
			Expect(images.Booted).To(deployment(imageStock, ConsistOf("theirs"), BeEmpty()))
		})

		It("is wholly old or new wherever the update is interrupted", func() {
			imageAtEveryOp(start, target, func(applied bool) {
				if applied {
					Expect(images.Next()).To(all)
				} else {
					Expect(images.Next()).To(deployment(imageStock, ConsistOf("theirs", "sysstat"), BeEmpty()))
				}
			})
		})

		It("is not committed while the booted deployment lacks a package", func() {
			Expect(start().open(imageConfig("", "usbguard"))).To(Succeed())
			images.Staged = nil
			Expect(m.finish()).To(MatchError(HaveSuffix("spec.extensions: the running system lacks usbguard")))
		})

		It("refuses to enable a unit that only the next boot brings", func() {
			Expect(start().refusal(pkgConfig("usbguard", pkgEnable))).To(MatchError(ContainSubstring("no such unit")))
		})
	})
})

var _ = DescribeTable("A demand on the kernel", func(fips bool, kernelType, name, without, with string) {
	m, target := newMachine(), config("kernel")
	target.Spec.FIPS, target.Spec.KernelType = fips, kernelType
	Expect(m.refusal(target)).To(MatchError(ContainSubstring(name)))
	m.write(name, without, 0o644)
	Expect(m.refusal(target).Permanent).To(BeFalse())
	Expect(m.Offline().Plan(m.ctx, target)).To(HaveField("Deferred", HaveLen(1)))

	m.write(name, with, 0o644)
	Expect(m.planFor(target).Empty()).To(BeTrue())
	target.Spec.FIPS, target.Spec.KernelType = false, "default"
	Expect(m.planFor(target).Empty()).To(BeTrue())
},
	Entry("for FIPS", true, "", "/proc/sys/crypto/fips_enabled", "0\n", "1\n"),
	Entry("for realtime", false, "realtime", "/proc/version", "#1 SMP PREEMPT_DYNAMIC Debian\n", "#1 SMP PREEMPT_RT Debian\n"),
	Entry("for 64k pages", false, "64k-pages", "/proc/1/smaps", "Size: 64 kB\nKernelPageSize:   4 kB\n", "Size: 64 kB\nKernelPageSize:  64 kB\n"),
)
