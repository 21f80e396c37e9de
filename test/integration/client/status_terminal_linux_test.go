package client_test

import (
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/machinist-dev/machinist/test/fixture"
	"github.com/machinist-dev/machinist/test/terminal"
)

var _ = Describe("status on a terminal", func() {
	BeforeEach(func() {
		GinkgoT().Setenv("TERM", "xterm")
		GinkgoT().Setenv("NO_COLOR", "")
		cluster.Create(fixture.Pool("worker"))
		cluster.AddNodes("w", 6, "worker")
	})

	It("has color", func() {
		tty, shown := terminal.Open(80, 24)
		(&session{terminal: tty}).run("machinist", "status", "worker").exits(0)
		Eventually(shown).Should(gbytes.Say("\x1b\\[1mworker\x1b\\[0m"))
	})

	It("redraws within the screen, with no color under NO_COLOR, and ends with all of the report", func() {
		GinkgoT().Setenv("NO_COLOR", "1")
		tty, shown := terminal.Open(40, 12)
		s := (&session{terminal: tty}).run("machinist", "status", "worker", "--watch")
		Eventually(shown).Should(gbytes.Say(`0/6 updated`))
		cluster.Create(fixture.Node("w7", "worker"))
		Eventually(shown).Should(gbytes.Say(`0/7 updated`))
		s.ctrlC()
		s.exits(0)
		Eventually(shown).Should(gbytes.Say(`w7 `))

		frames := regexp.MustCompile("\r\x1b\\[11A\x1b\\[J").Split(string(shown.Contents()), -1)
		Expect(frames).NotTo(ContainElement(ContainSubstring("\x1b")))
		for _, frame := range frames[:len(frames)-1] {
			lines := strings.Split(strings.TrimSpace(frame), "\r\n")
			Expect(lines).To(And(HaveLen(11), HaveEach(MatchRegexp(`^.{0,40}$`))))
			Expect(lines[10]).To(HaveSuffix("more lines)"))
		}
	})
})
