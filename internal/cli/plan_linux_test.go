package cli

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/machinist-dev/machinist/test/fixture"
	"github.com/machinist-dev/machinist/test/terminal"
)

var _ = DescribeTable("machinist plan on a terminal", func(ctx SpecContext, want string, flags ...string) {
	tty, shown := terminal.Open(80, 24)
	args := append([]string{"plan", "--from", "../../config/samples/motd.yaml", "-f", "-"}, flags...)
	to := strings.NewReader(manifestOf("a", fixture.File("/etc/a", "new line\n")))
	Expect(Run(ctx, args, Streams{In: to, Out: tty, Err: GinkgoWriter})).To(BeZero())
	Eventually(shown).Should(gbytes.Say(want))
},
	Entry("shows contents", `\+new line`),
	Entry("masks them for --diff=false", `/etc/a .*\s+@@ contents masked`, "--diff=false"),
)
