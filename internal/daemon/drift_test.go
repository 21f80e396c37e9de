package daemon

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/change"
)

func TestDaemon(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Daemon")
}

var _ = DescribeTable("A verdict", func(paths []string, action machinistv1.DriftAction, reason string) {
	policy := driftPolicy{Paths: []machinistv1.DriftRule{
		{Path: "/etc/app/", Action: machinistv1.DriftRepair}, {Path: "/etc/app/cache", Action: machinistv1.DriftIgnore},
	}}
	var drifts []change.Drift
	for _, name := range paths {
		drifts = append(drifts, change.Drift{Path: name, Problem: "missing"})
	}
	if reason != "" {
		reason = "the host has drifted from its config: " + reason
	}
	Expect(policy.Judge(drifts)).To(Equal(driftVerdict{Action: action, Reason: reason}))
},
	Entry("is empty with no drift", nil, machinistv1.DriftAction(""), ""),
	Entry("reports by default", []string{"/etc/application"}, machinistv1.DriftReport, `"/etc/application": missing`),
	Entry("follows the longest rule", []string{"/etc/app/cache/x"}, machinistv1.DriftIgnore, ""),
	Entry("reports rather than ignores", []string{"/etc/app/cache", "/x", "/etc/app/cache/y"}, machinistv1.DriftReport, `"/x": missing`),
	Entry("repairs rather than reports", []string{"/a", "/etc/app/b", "/x"}, machinistv1.DriftRepair,
		`"/a": missing; "/etc/app/b": missing; "/x": missing`),
	Entry("keeps a path from acting on a terminal", []string{"/a\x1b[2J"}, machinistv1.DriftReport, `"/a\x1b[2J": missing`),
)

var _ = Describe("The limit on repairs", func() {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

	DescribeTable("allows", func(needsDrain bool, count int, window time.Duration) {
		limit, history := repairLimitFor(needsDrain), "garbled"
		var notBefore time.Time
		for i := range count {
			history, notBefore = limit.Take(history, start.Add(time.Duration(i)*time.Second))
			Expect(notBefore).To(BeZero())
		}
		_, notBefore = limit.Take(history, start.Add(window-time.Second))
		Expect(notBefore).To(Equal(start.Add(window)))
		_, notBefore = limit.Take(history, notBefore)
		Expect(notBefore).To(BeZero())
	},
		Entry("three in ten minutes", false, 3, 10*time.Minute),
		Entry("one a day with a drain", true, 1, 24*time.Hour),
	)

	It("is not used up for years by a clock that was wrong", func() {
		_, notBefore := repairLimitFor(true).Take("2037-01-01T00:00:00Z", start)
		Expect(notBefore).To(BeZero())
	})
})
