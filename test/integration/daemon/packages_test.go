package daemon_test

import (
	"errors"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simhost"
)

var _ = Describe("A config with a package", func() {
	var r *rig
	var packages *simhost.Packages

	BeforeEach(func() {
		r = newRig()
		var err error
		packages, err = r.host.UseApt(map[string]simhost.Package{"tool": {}})
		Expect(err).NotTo(HaveOccurred())
		config := fixture.MachineConfig("tool", "none")
		config.Spec.Extensions = []string{"tool"}
		cluster.Create(config)
	})
	start := func() {
		r.start()
		order("empty")
		Eventually(state).Should(BeDoneAt("empty"))
	}

	It("shows a download that stalls, and cancels it for a new order", func() {
		r.host.StallCommands("--download-only")
		start()
		order("tool")
		Eventually(r.host.Commands).Should(ContainElement(ContainSubstring("--download-only")))
		Eventually(state).Should(And(
			HaveField("State", mcfgv1.NodeWorking), HaveField("Phase", machinistv1.PhasePreparing), HaveField("Drain", BeEmpty())))

		order("empty")
		Eventually(state).Should(And(BeDoneAt("empty"), HaveField("Answered()", true), HaveField("Drain", BeEmpty())))
	})

	It("is rolled back, and the node given back, if the install keeps failing", func() {
		packages.Step = func() error {
			if _, unpacked := packages.States["tool"]; unpacked {
				return nil
			}
			return errors.New("its preinst has failed")
		}
		start()
		order("tool")
		answer(protocol.Drain("tool"))
		answer(protocol.Uncordon("empty"))
		Eventually(state).Should(And(
			HaveField("Phase", machinistv1.PhaseRolledBack), HaveField("Current", "empty"), HaveField("Rollback.Config", "tool"),
			HaveField("Reason", And(ContainSubstring("3 times"), ContainSubstring("its preinst has failed")))))
	})
})
