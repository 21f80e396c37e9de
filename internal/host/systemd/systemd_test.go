package systemd_test

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path"
	"strings"
	"testing"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/internal/config/ignition"
	"github.com/machinist-dev/machinist/internal/update"
	"github.com/machinist-dev/machinist/test/simhost"
)

func TestSystemd(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "systemd")
}

func shippedHost() *simhost.Host {
	sim, err := simhost.New(GinkgoT().TempDir())
	Expect(err).NotTo(HaveOccurred())
	for name, install := range map[string]string{
		"many.service":            "WantedBy=a.target \\\n b.target\nRequiredBy=c.service\nAlias=other.service\nAlso=many.socket",
		"many.socket":             "WantedBy=sockets.target\nAlso=many.service",
		"static.service":          "",
		"reset.service":           "WantedBy=a.target",
		"reset.service.d/10.conf": "WantedBy=\nWantedBy=b.target",
		"each@.service":           "WantedBy=group@%i.target %p.target",
		"one@.service":            "Alias=every@.service",
		"nested@.service":         "WantedBy=group@.target",
	} {
		name = sim.Path("/usr/lib/systemd/system/" + name)
		Expect(os.MkdirAll(path.Dir(name), 0o755)).To(Succeed())
		Expect(os.WriteFile(name, []byte("[Unit]\nDescription=x\n[Install]\n"+install+"\n"), 0o644)).To(Succeed())
	}
	return sim
}

// links lists the symlinks in /etc by the name of their target, since
// distributions differ in whether they spell its directory /lib or /usr/lib.
func links(sim *simhost.Host) map[string]string {
	snapshot, err := sim.Snapshot()
	Expect(err).NotTo(HaveOccurred())
	found := map[string]string{}
	for name := range snapshot {
		if target, err := os.Readlink(sim.Path(name)); err == nil && strings.HasPrefix(name, "/etc/") {
			found[name] = path.Base(target)
		}
	}
	return found
}

func systemctl(ctx context.Context, sim *simhost.Host, verb, unit string) {
	GinkgoHelper()
	output, err := exec.CommandContext(ctx, "systemctl", "--root="+sim.Root(), verb, unit).CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s", output)
}

func setEnabled(ctx context.Context, sim *simhost.Host, unit string, enabled bool) {
	GinkgoHelper()
	config := ignition.Empty()
	config.Systemd.Units = []types.Unit{{Name: unit, Enabled: &enabled}}
	raw, err := json.Marshal(config)
	Expect(err).NotTo(HaveOccurred())
	target, engine := update.Target{Name: "a"}, update.New(sim.Host())
	target.Spec.Config.Raw = raw
	p, err := engine.Plan(ctx, target)
	Expect(err).NotTo(HaveOccurred())
	Expect(engine.Apply(ctx, target, p)).To(Succeed())
}

var _ = DescribeTable("Enabling and disabling agree with the real systemctl", func(ctx context.Context, unit string) {
	if _, err := exec.LookPath("systemctl"); err != nil {
		Skip("systemctl is not installed")
	}
	ours, theirs := shippedHost(), shippedHost()
	setEnabled(ctx, ours, unit, true)
	systemctl(ctx, theirs, "enable", unit)
	Expect(links(ours)).To(Equal(links(theirs)))

	ours = shippedHost()
	for _, sim := range []*simhost.Host{ours, theirs} {
		systemctl(ctx, sim, "enable", unit)
		systemctl(ctx, sim, "enable", "getty@tty9.service")
	}
	setEnabled(ctx, ours, unit, false)
	systemctl(ctx, theirs, "disable", unit)
	Expect(links(ours)).To(Equal(links(theirs)))
},
	Entry("for a unit with an alias", "chrony.service"),
	Entry("for lists, and a cycle of Also=", "many.service"),
	Entry("for a unit with nothing to install", "static.service"),
	Entry("for a drop-in that resets a list", "reset.service"),
	Entry("for a template with a default instance", "getty@.service"),
	Entry("for an instance", "getty@tty2.service"),
	Entry("for specifiers", "each@one.service"),
	Entry("for a template that a template wants", "nested@.service"),
)

// Here systemctl 252 leaves the alias behind, so it cannot be the judge.
var _ = It("gives an instance its own alias, and takes it away when disabling", func(ctx context.Context) {
	const alias = "/etc/systemd/system/every@a.service"
	sim := shippedHost()
	setEnabled(ctx, sim, "one@a.service", true)
	Expect(links(sim)).To(HaveKeyWithValue(alias, "one@.service"))

	sim = shippedHost()
	Expect(os.Symlink("/usr/lib/systemd/system/one@.service", sim.Path(alias))).To(Succeed())
	setEnabled(ctx, sim, "one@a.service", false)
	Expect(links(sim)).NotTo(HaveKey(alias))
})
