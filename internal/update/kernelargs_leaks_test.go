package update

import (
	"errors"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/test/fixture"
)

var _ = Describe("The value of a kernel argument is masked", func() {
	const argument = "key=" + fixture.Secret
	target := kargsConfig("a", argument)
	masked := And(ContainSubstring("key=<masked>"), Not(ContainSubstring(fixture.Secret)))
	// echoing fails as a program does that repeats its arguments, whole and in pieces.
	echoing := func(query, answer string) func(...string) ([]byte, error) {
		return func(args ...string) ([]byte, error) {
			line := strings.Join(args, " ")
			if line == query {
				return []byte(answer), nil
			}
			return nil, errors.New("no space left: " + line + " " + strings.ReplaceAll(line, "=", " "))
		}
	}

	DescribeTableSubtree("with", func(install func(machine)) {
		var m machine
		BeforeEach(func() {
			m = newMachine()
			install(m)
		})

		It("in what an update says it will do", func() {
			Expect(fmt.Sprint(m.planFor(target).Settings)).To(masked)
			m.update(target)
			Expect(fmt.Sprint(m.planFor(Target{}).Settings, m.planFor(Target{}).Released)).To(masked)
		})

		It("in a refusal", func() {
			Expect(m.refusal(kargsConfig("a", argument+"'")).Error()).To(masked)
		})

		It("if the kernel has booted without it", func() {
			Expect(m.open(target)).To(Succeed())
			Expect(m.Boot()).To(Succeed())
			Expect(m.SetCommandLine(kargsStock)).To(Succeed())
			Expect(m.finish()).To(MatchError(masked))
		})
	},
		Entry("GRUB", func(m machine) { Expect(m.InstallGRUB()).To(Succeed()) }),
		Entry("grubby", func(m machine) { kargsGrubby(m, "ro") }),
		Entry("rpm-ostree", func(m machine) { kargsOSTree(m, "ro") }),
	)

	DescribeTable("where a slip has made words of it", func(entry, want string) {
		m := newMachine()
		m.Engine = m.Offline()
		Expect(m.planFor(kargsConfig("a", entry+" nosmt")).Deferred).To(ContainElement(`set the kernel arguments to "` + want + ` nosmt"`))
	},
		Entry("a space after the =", "key= secret", "key= <masked>"),
		Entry("single quotes", "key='my long secret'", "key=<masked> <masked> <masked>"),
	)

	DescribeTable("in the complaint of", func(install kargsInstaller, program, query, answer string) {
		m := newMachine()
		install(m, "ro")
		Expect(m.Install(program, echoing(query, answer))).To(Succeed())
		Expect(m.open(target)).To(MatchError(And(ContainSubstring("no space left"), Not(ContainSubstring(fixture.Secret)))))
	},
		Entry("grubby", kargsInstaller(kargsGrubby), "/usr/sbin/grubby", "--info=ALL", `args="ro"`),
		Entry("rpm-ostree", kargsInstaller(kargsOSTree), "/usr/bin/rpm-ostree", "kargs", "ro"),
	)
})
