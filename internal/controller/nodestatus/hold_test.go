package nodestatus

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("A report's hold", func() {
	It("lasts until a phase has, and no run of short phases prolongs it for ever", func() {
		const coalesce = time.Second
		h, start := holds{coalesce: coalesce, byNode: map[string]hold{}}, time.Now()
		Expect(h.left("w1", start)).To(BeZero())
		h.renew("w1", start)
		h.renew("w1", start.Add(coalesce/2))
		Expect(h.left("w1", start.Add(coalesce))).To(Equal(coalesce / 2))
		h.renew("w1", start.Add(maxHold))
		Expect(h.left("w1", start.Add(maxHold))).To(BeZero())
		Expect(h.byNode).To(BeEmpty())
	})
})
