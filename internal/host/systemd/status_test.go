package systemd

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The output of systemctl show", func() {
	const shown = `Result=exit-code
NRestarts=4
Id=kubelet.service
ActiveState=activating
SubState=auto-restart
Job=

Id=local-fs.target
ActiveState=inactive
Job=17

Id=agent.service
ActiveState=active
SubState=running
NRestarts=1
ActiveEnterTimestampMonotonic=55000000
`
	It("tells a crashing unit from one that waits, and from one that has only just come back", func() {
		Expect(parseUnits(shown, time.Minute)).To(HaveExactElements(
			And(HaveField("Name", "kubelet.service"), HaveField("Crashing()", true), HaveField("Starting()", false)),
			And(HaveField("Name", "local-fs.target"), HaveField("Queued", true)),
			And(HaveField("Running()", true), HaveField("Starting()", true)),
		))
		Expect(parseUnits(shown, time.Hour)[2].Starting()).To(BeFalse())
	})
})
