package change_test

import (
	"context"
	"os"
	"slices"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/update"
	"github.com/machinist-dev/machinist/test/fixture"
	"github.com/machinist-dev/machinist/test/simhost"
)

type forecastSpec = mcfgv1.MachineConfigSpec

const (
	service = "[Service]\nExecStart=/bin/true\n"
	install = "[Install]\nWantedBy=multi-user.target\n"
	sysctls = "/etc/sysctl.d/60-a.conf"
)

var (
	none    = operatorv1.Actions{{Type: operatorv1.ActionNone}}
	restart = operatorv1.Actions{{Type: operatorv1.ActionRestart, Restart: &operatorv1.Service{ServiceName: "cheap.service"}}}
	policy  = change.NewPolicy(operatorv1.NodeDisruptionPolicy{
		Files: []operatorv1.FilePolicy{{Path: "/etc/free", Actions: none}, {Path: "/etc/systemd/system/by-path.service", Actions: none}},
		Units: []operatorv1.UnitPolicy{{Name: "cheap.service", Actions: restart}},
	})
)

func unit(u types.Unit) fixture.Part {
	return func(c *types.Config) { c.Systemd.Units = append(c.Systemd.Units, u) }
}

func link(name, target string) fixture.Part {
	l := types.Link{Node: types.Node{Path: name}}
	l.Target = &target
	return func(c *types.Config) { c.Storage.Links = append(c.Storage.Links, l) }
}

func key(text types.SSHAuthorizedKey) fixture.Part {
	return func(c *types.Config) {
		c.Passwd.Users = []types.PasswdUser{{Name: "root", SSHAuthorizedKeys: []types.SSHAuthorizedKey{text}}}
	}
}

func file(name, contents string) forecastSpec { return fixture.Spec(fixture.File(name, contents)) }

func kubelet(settings string) forecastSpec { return file(change.KubeletConfigDir+"/a.yaml", settings) }

func with(edit func(*forecastSpec)) forecastSpec {
	s := fixture.Spec()
	edit(&s)
	return s
}

// onHost returns what the engine plans for to, on a simulated host that it has taken to from.
func onHost(ctx context.Context, g Gomega, from, to forecastSpec) change.Actions {
	// Memory is preferred to a disk, because the engine syncs at every step.
	dir, err := os.MkdirTemp("/dev/shm", "machinist-test-")
	if err != nil {
		dir = GinkgoT().TempDir()
	}
	defer os.RemoveAll(dir)
	sim, err := simhost.New(dir)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(sim.InstallGRUB()).To(Succeed())
	g.Expect(sim.UseApt(map[string]simhost.Package{"tool": {}})).Error().NotTo(HaveOccurred())
	g.Expect(sim.Install("/usr/bin/kubelet", func(...string) ([]byte, error) { return []byte("Kubernetes v1.34.0"), nil })).To(Succeed())
	g.Expect(os.WriteFile(sim.Path("/etc/kubelet.yaml"), []byte("topologyManagerPolicy: restricted\n"), 0o600)).To(Succeed())
	g.Expect(os.WriteFile(sim.Path("/usr/lib/systemd/system/kubelet.service"),
		[]byte("[Service]\nExecStart=/usr/bin/kubelet --config=/etc/kubelet.yaml --config-dir=/etc/kubelet.d\n"), 0o600)).To(Succeed())

	engine := update.New(sim.Host()).With(update.Options{Policy: policy})
	start := update.Target{Name: "from", Spec: from}
	first, err := engine.Plan(ctx, start)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(engine.Apply(ctx, start, first)).To(Succeed())
	rebooting, err := engine.Activate(ctx)
	g.Expect(err).NotTo(HaveOccurred())
	if rebooting {
		g.Expect(sim.Boot()).To(Succeed())
	}
	g.Expect(engine.Commit(ctx)).To(Succeed())

	second, err := engine.Plan(ctx, update.Target{Name: "to", Spec: to})
	g.Expect(err).NotTo(HaveOccurred())
	return second.Actions
}

var _ = Describe("A forecast", func() {
	empty := fixture.Spec()

	DescribeTable("is what the engine plans, there and back", func(ctx context.Context, a, b forecastSpec, drainsThere, drainsBack bool) {
		for _, way := range []struct {
			from, to forecastSpec
			drains   bool
		}{{a, b, drainsThere}, {b, a, drainsBack}} {
			planned := onHost(ctx, Default, way.from, way.to)
			Expect(planned.NeedsDrain()).To(Equal(way.drains))
			Expect(change.Forecast(way.from, way.to, policy)).To(HaveExactElements(planned))
		}
	},
		Entry("for no change", file("/etc/a", "1"), file("/etc/a", "1"), false, false),
		Entry("for a file with no rule", forecastSpec{}, file("/etc/a", "1"), true, true),
		Entry("for a file with a cluster's rule", empty, file("/etc/free/a", "1"), false, false),
		Entry("for a reload", empty, file("/etc/ssh/sshd_config.d/a.conf", "1"), false, false),
		Entry("for a drain with no reboot", empty, file("/etc/containers/registries.conf", "1"), true, true),
		Entry("for a sysctl that comes and goes", empty, file(sysctls, "vm.swappiness=1"), false, true),
		Entry("for a sysctl's value", file(sysctls, "vm.swappiness=1"), file(sysctls, "vm.swappiness=2"), false, false),
		Entry("for a module", empty, file("/etc/modules-load.d/a.conf", "dummy"), false, true),
		Entry("for a key", fixture.Spec(key("ssh-ed25519 AAAA")), fixture.Spec(key("ssh-ed25519 BBBB")), false, false),
		Entry("for a unit with a rule", empty, fixture.Spec(fixture.Unit("cheap.service", service+install)), false, false),
		Entry("for the links of a unit whose file is free", empty, fixture.Spec(fixture.Unit("by-path.service", service+install)), true, true),
		Entry("for a host's unit", empty, fixture.Spec(unit(types.Unit{Name: "chrony.service", Enabled: new(true)})), true, true),
		Entry("for a kernel argument", empty, with(func(s *forecastSpec) { s.KernelArguments = []string{"nosmt"} }), true, true),
		Entry("for a package", empty, with(func(s *forecastSpec) { s.Extensions = []string{"tool"} }), true, true),
		Entry("for another way to name the kernel", empty, with(func(s *forecastSpec) { s.KernelType = "default" }), false, false),
		Entry("for a harmless kubelet setting", empty, kubelet("maxPods: 50"), false, false),
		Entry("for a kubelet setting that moves", kubelet("maxPods: 50"), file(change.KubeletConfigDir+"/b.yaml", "maxPods: 50"), false, false),
		Entry("for a kubelet default that the host lacks", empty, kubelet("topologyManagerPolicy: none"), true, true),
	)

	DescribeTable("errs towards a drain", func(ctx context.Context, to forecastSpec) {
		Expect(onHost(ctx, Default, empty, to).NeedsDrain()).To(BeFalse())
		Expect(change.Forecast(empty, to, policy)).To(Satisfy(change.Actions.NeedsDrain))
	},
		Entry("for a unit that is enabled already", fixture.Spec(unit(types.Unit{Name: "containerd.service", Enabled: new(true)}))),
		Entry("for sysctls behind a link", fixture.Spec(link(sysctls, "/etc/motd"))),
		Entry("for a kubelet setting that the host has", kubelet("topologyManagerPolicy: restricted")),
	)

	It("takes another image for a reboot", func() {
		Expect(change.Forecast(empty, with(func(s *forecastSpec) { s.OSImageURL = "example.com/os:2" }), policy)).To(Equal(change.Actions{{Type: change.Reboot}}))
	})

	It("never misses a drain, in any mixture", func(ctx context.Context) {
		choices := [][]fixture.Part{
			{fixture.File("/etc/a", "1"), link("/etc/a", "/etc/motd")},
			{fixture.File("/etc/free/a", "1"), fixture.File("/etc/free/a", "2")},
			{fixture.File(sysctls, "vm.swappiness=1"), fixture.File(sysctls, "vm.swappiness=2\nvm.*=1"), link(sysctls, "/dev/null")},
			{fixture.File("/etc/sysctl.d/70-b.conf", "vm.swappiness=3")},
			{fixture.File("/etc/modules-load.d/a.conf", "dummy"), fixture.File("/etc/modules-load.d/b.conf", "dummy\nloop")},
			{fixture.Unit("cheap.service", service+install), unit(types.Unit{Name: "cheap.service", Mask: new(true)})},
			{
				fixture.Unit("by-path.service", service+install), fixture.Unit("by-path.service", service+install+"Alias=b.service\n"),
				unit(types.Unit{Name: "by-path.service", Contents: new(service + install)}),
			},
			{
				unit(types.Unit{Name: "ssh.service", Enabled: new(false)}), unit(types.Unit{Name: "ssh.service", Mask: new(false)}),
				unit(types.Unit{Name: "ssh.service", Dropins: []types.Dropin{{Name: "a.conf", Contents: new("[Service]\nNice=1\n")}}}),
			},
			{key("ssh-ed25519 AAAA")},
			{fixture.File(change.KubeletConfigDir+"/a.yaml", "maxPods: 50"), fixture.File(change.KubeletConfigDir+"/a.yaml", "cpuCFSQuota: false")},
		}
		nothing := func(*types.Config) {}
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			pick := func(i int) fixture.Part {
				if n := rapid.IntRange(0, len(choices[i])).Draw(t, "choice"); n > 0 {
					return choices[i][n-1]
				}
				return nothing
			}
			before := make([]fixture.Part, len(choices))
			for i := range before {
				before[i] = pick(i)
			}
			// Any more changes, and nearly every case would have a reboot.
			after := slices.Clone(before)
			for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(choices)-1), 1, 2).Draw(t, "changed") {
				after[i] = pick(i)
			}

			g, from, to := NewWithT(t), fixture.Spec(before...), fixture.Spec(after...)
			foreseen, err := change.Forecast(from, to, policy)
			g.Expect(err).NotTo(HaveOccurred())
			planned := onHost(ctx, g, from, to)
			g.Expect(foreseen.Covers(planned)).To(BeTrue(), "foresaw %v, but the engine plans %v", foreseen, planned)
		})
	})
})
