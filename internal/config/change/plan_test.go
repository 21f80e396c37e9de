package change_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/test/fixture"
)

func TestChange(t *testing.T) {
	fixture.FixRapidSeed(t)
	RegisterFailHandler(Fail)
	RunSpecs(t, "Change")
}

type spec = mcfgv1.MachineConfigSpec

func withIgnition(body string) spec {
	var s spec
	s.Config.Raw = []byte(`{"ignition":{"version":"3.5.0"},` + body + `}`)
	return s
}

var _ = DescribeTable("Parse refuses, by name,", func(s spec, field string) {
	Expect(change.Parse(s)).Error().To(And(MatchError(ContainSubstring(field)), HaveField("Permanent", true)))
},
	Entry("disks", withIgnition(`"storage":{"disks":[{"device":"/dev/a"}]}`), "storage.disks"),
)

type view map[string]change.Node

func (v view) Lstat(name string) (change.Node, error) { return v[name], nil }

var _ = DescribeTable("Resolve", func(dir change.Node, linkOwner int, followed bool) {
	dir.Kind = change.Directory
	resolved, err := change.Resolve(view{
		"/": {Kind: change.Directory}, "/a": dir, "/a/b": {Kind: change.Directory},
		"/a/b/link": {Kind: change.Symlink, Target: "/etc", UID: linkOwner},
	}, "/a/b/link/motd")
	if followed {
		Expect(resolved, err).To(Equal("/etc/motd"))
	} else {
		Expect(err).To(MatchError(ContainSubstring("ordinary user")))
	}
},
	Entry("follows root's link", change.Node{Mode: 0o755}, 0, true),
	Entry("follows root's link below a sticky directory", change.Node{Mode: 0o1777}, 0, true),
	Entry("stops at a user's link", change.Node{Mode: 0o1777}, 1000, false),
	Entry("stops below a user's directory", change.Node{Mode: 0o755, UID: 1000}, 0, false),
	Entry("stops below a directory in which anyone can rename", change.Node{Mode: 0o777}, 0, false),
)
