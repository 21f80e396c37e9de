package plan_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/plan"
)

func TestPlan(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Plan")
}

type spec = mcfgv1.MachineConfigSpec

func withIgnition(body string) spec {
	var s spec
	s.Config.Raw = []byte(`{"ignition":{"version":"3.5.0"},` + body + `}`)
	return s
}

var _ = DescribeTable("Parse refuses, by name,", func(s spec, field string) {
	Expect(plan.Parse(s)).Error().To(And(MatchError(ContainSubstring(field)), HaveField("Permanent", true)))
},
	Entry("disks", withIgnition(`"storage":{"disks":[{"device":"/dev/a"}]}`), "storage.disks"),
)

type view map[string]plan.Node

func (v view) Lstat(name string) (plan.Node, error) { return v[name], nil }

var _ = DescribeTable("Resolve", func(dir plan.Node, linkOwner int, followed bool) {
	dir.Kind = plan.Directory
	resolved, err := plan.Resolve(view{
		"/": {Kind: plan.Directory}, "/a": dir, "/a/b": {Kind: plan.Directory},
		"/a/b/link": {Kind: plan.Symlink, Target: "/etc", UID: linkOwner},
	}, "/a/b/link/motd")
	if followed {
		Expect(resolved, err).To(Equal("/etc/motd"))
	} else {
		Expect(err).To(MatchError(ContainSubstring("ordinary user")))
	}
},
	Entry("follows root's link", plan.Node{Mode: 0o755}, 0, true),
	Entry("follows root's link below a sticky directory", plan.Node{Mode: 0o1777}, 0, true),
	Entry("stops at a user's link", plan.Node{Mode: 0o1777}, 1000, false),
	Entry("stops below a user's directory", plan.Node{Mode: 0o755, UID: 1000}, 0, false),
	Entry("stops below a directory in which anyone can rename", plan.Node{Mode: 0o777}, 0, false),
)
