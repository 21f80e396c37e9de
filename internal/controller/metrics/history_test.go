package metrics

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	clocktesting "k8s.io/utils/clock/testing"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
)

var _ = Describe("History", func() {
	var (
		h       *history
		clock   *clocktesting.FakeClock
		created map[string]time.Time
	)
	BeforeEach(func() {
		clock, created = clocktesting.NewFakeClock(noon), map[string]time.Time{}
		h = newHistory(clock, func(config string) time.Time { return created[config] })
		h.poolChanged(nil, pool("worker"))
	})

	// play shows the history one node in several states, a minute apart.
	play := func(states ...notes) {
		var before *corev1.Node
		for _, state := range states {
			after := node("w1", state)
			after.Spec.Unschedulable = true
			h.nodeChanged(before, after)
			before = after
			clock.Step(time.Minute)
		}
	}
	// timed returns the count and the sum of a histogram.
	timed := func(what string) []float64 {
		name := "machinist_" + what + "_duration_seconds"
		series := gather(h.report, name)
		return []float64{series[name+"_count{pool=worker}"], series[name+"_sum{pool=worker}"]}
	}
	once := func(d time.Duration) []float64 { return []float64{1, d.Seconds()} }
	never := []float64{0, 0}

	draining := notes{mcfgv1.DesiredDrainAnnotation: "drain-b", machinistv1.DrainAnnotation: `{"started":"2026-01-01T11:00:00Z"}`}
	drained := notes{mcfgv1.DesiredDrainAnnotation: "drain-b", mcfgv1.LastAppliedDrainAnnotation: "drain-b"}
	DescribeTable("times a drain",
		func(want []float64, states ...notes) { play(states...); Expect(timed("drain")).To(Equal(want)) },
		Entry("once, from the start that the Node records", once(61*time.Minute), draining, drained, drained),
		Entry("for maintenance", once(61*time.Minute), draining, notes{machinistv1.OrderAnnotation: `{"maintenance":"1"}`, machinistv1.DrainAnnotation: `{"maintenanceDrained":"1"}`}),
		Entry("unless it is cancelled", never, draining, notes{mcfgv1.DesiredDrainAnnotation: "uncordon-a"}),
		Entry("unless its start is garbled", never, notes{machinistv1.DrainAnnotation: `{"started":"soon"}`}, drained),
	)

	down, up := notes{machinistv1.ReportAnnotation: `{"phase":"Rebooting"}`}, notes{machinistv1.ReportAnnotation: `{"phase":"Confirming"}`}
	failed := notes{mcfgv1.StateAnnotation: "Degraded"}
	DescribeTable("times a reboot",
		func(want []float64, states ...notes) { play(states...); Expect(timed("reboot")).To(Equal(want)) },
		Entry("through other changes to the Node", once(2*time.Minute), notes{}, down, down, up, up),
		Entry("of a daemon that reports no phases", once(time.Minute), notes{}, notes{mcfgv1.PostConfigActionAnnotation: "Rebooting"}, notes{}),
		Entry("that ends in a rollback", once(time.Minute), notes{}, down, notes{machinistv1.ReportAnnotation: `{"phase":"Confirming"}`, mcfgv1.StateAnnotation: "Degraded"}),
		Entry("unless it had begun under another leader", once(time.Minute), down, down, up, down, up),
		Entry("unless it could not be set going", never, notes{}, down, failed),
	)

	It("counts each rollback once, and none from before it looked", func() {
		rollback := func(id string) notes {
			return notes{machinistv1.RollbackAnnotation: `{"id":"` + id + `","config":"b"}`}
		}
		play(rollback("1"), rollback("1"), rollback("2"), rollback("2"), notes{}, rollback("3"))
		Expect(gather(h.report, "machinist_rollbacks_total")).To(ConsistOf(2.0))
	})

	DescribeTable("times a rollout in a pool that has been outdated for an hour",
		func(want []float64, configAge time.Duration, reached ...string) {
			created["b"] = noon.Add(-configAge)
			var before *mcfgv1.MachineConfigPool
			for _, name := range reached {
				after := pool("worker")
				after.Status.MachineCount, after.Status.Configuration.Name = 1, name
				after.Status.Conditions.Set(mcfgv1.PoolUpdated, false, "", "", ago(time.Hour))
				h.poolChanged(before, after)
				before = after
			}
			Expect(timed("rollout")).To(Equal(want))
		},
		Entry("from the making of a newer config", once(time.Minute), time.Minute, "a", "b", "b"),
		Entry("from then, for an older config", once(time.Hour), 24*time.Hour, "a", "b"),
		Entry("across a blank name", once(time.Minute), time.Minute, "a", "", "b"),
		Entry("but not a node that joins", never, time.Minute, "b", "", "b"),
		Entry("but not the first adoption", never, time.Minute, "", "b"),
	)

	It("keeps the start of drift and failure while they last, and nothing afterwards", func() {
		drifted := notes{mcfgv1.StateAnnotation: "Degraded", machinistv1.ReportAnnotation: `{"drift":"Report"}`}
		play(failed, drifted, drifted)
		Expect(h.currentStarts()).To(ConsistOf(startTimes{failure: noon, drift: noon.Add(time.Minute)}))
		play(notes{machinistv1.ReportAnnotation: `{"drift":"Ignore"}`})
		Expect(h.currentStarts()).To(BeEmpty())
	})

	It("forgets a node whose deletion the watch missed", func() {
		play(failed)
		handlerFor(h.nodeChanged).OnDelete(toolscache.DeletedFinalStateUnknown{Obj: node("w1", nil)})
		Expect(h.currentStarts()).To(BeEmpty())
	})

	It("leaves no series of a deleted pool, whatever its nodes report afterwards", func() {
		handlerFor(h.poolChanged).OnDelete(pool("worker"))
		play(draining, drained, down, up)
		Expect(gather(h.report, "")).To(BeEmpty())
	})

	It("starts at zero for a pool that has replaced its recreated", func() {
		play(draining, drained)
		recreated := pool("worker")
		recreated.ObjectMeta = metav1.ObjectMeta{Name: "worker", UID: "another"}
		handlerFor(h.poolChanged).OnUpdate(pool("worker"), recreated)
		Expect(gather(h.report, "")).To(HaveEach(BeZero()))
	})
})
