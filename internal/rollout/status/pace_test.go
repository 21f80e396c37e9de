package status_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/rollout/status"
)

var _ = Describe("A pool's pace", func() {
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

var _ = Describe("A rollout", func() {
	minuteEach := mcfgv1.Pace{DrainedSeconds: []int32{60}}
	drains := func(count int) []status.Job { return slices.Repeat([]status.Job{{Drained: true}}, count) }

	DescribeTable("has waves and an end", func(r status.Work, waves []int, remaining time.Duration) {
		Expect(r.Waves()).To(Equal(waves))
		left, measured := r.Remaining(minuteEach)
		Expect(left).To(Equal(remaining))
		Expect(measured).To(BeTrue())
	},
		Entry("with nothing to do", status.Work{Limit: 1, Canaries: 1, Soak: time.Hour}, nil, time.Duration(0)),
		Entry("within its budget", status.Work{Jobs: drains(7), Limit: 3}, []int{3, 3, 1}, 3*time.Minute),
		Entry("with a canary that soaks", status.Work{Jobs: drains(7), Limit: 3, Canaries: 1, Soak: time.Hour}, []int{1, 3, 3}, 63*time.Minute),
		Entry("with more canaries than budget", status.Work{Jobs: drains(4), Limit: 2, Canaries: 3}, []int{2, 1, 1}, 3*time.Minute),
		Entry("with nobody to wait for the soak", status.Work{Jobs: drains(1), Limit: 1, Canaries: 2, Soak: time.Hour}, []int{1}, time.Minute),
		Entry("with nodes under way, one of them late",
			status.Work{Jobs: append([]status.Job{{Drained: true, Elapsed: time.Hour}, {Drained: true, Elapsed: 40 * time.Second}}, drains(2)...), Limit: 2},
			[]int{2, 2}, 80*time.Second),
	)

	It("says when it has to assume", func() {
		left, measured := status.Work{Jobs: append(drains(1), status.Job{}), Limit: 1}.Remaining(minuteEach)
		Expect(left).To(Equal(time.Minute + status.AssumedInPlace))
		Expect(measured).To(BeFalse())
	})
})
