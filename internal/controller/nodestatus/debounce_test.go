package nodestatus

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The debouncer", func() {
	It("waits until a phase has lasted, but not for ever in a series of short phases", func() {
		const quiet = time.Second
		d, start := debouncer{quiet: quiet, changes: map[string]changeTimes{}}, time.Now()
		Expect(d.delay("w1", start)).To(BeZero())
		d.changed("w1", start)
		d.changed("w1", start.Add(quiet/2))
		Expect(d.delay("w1", start.Add(quiet))).To(Equal(quiet / 2))
		d.changed("w1", start.Add(maxDelay))
		Expect(d.delay("w1", start.Add(maxDelay))).To(BeZero())
		Expect(d.changes).To(BeEmpty())
	})
})
