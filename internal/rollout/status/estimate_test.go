package status_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/rollout/status"
)

var _ = Describe("A pool's record of durations", func() {
	It("keeps the last nine updates of each kind, and leaves its input alone", func() {
		p := mcfgv1.Pace{DrainedSeconds: []int32{9, 8, 7, 6, 5, 4, 3, 2, 1}}
		Expect(status.RecordDuration(status.RecordDuration(p, true, 10*time.Second), false, -time.Second)).To(Equal(mcfgv1.Pace{
			DrainedSeconds: []int32{10, 9, 8, 7, 6, 5, 4, 3, 2}, InPlaceSeconds: []int32{0},
		}))
		Expect(p.DrainedSeconds[0]).To(BeEquivalentTo(9))
	})

	It("is not moved by one blocked drain", func() {
		took, measured := status.TypicalDuration(mcfgv1.Pace{DrainedSeconds: []int32{86400, 60, 50}}, true)
		Expect(took).To(Equal(time.Minute))
		Expect(measured).To(BeTrue())
	})
})
