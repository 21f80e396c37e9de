package state_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/daemon/state"
	"github.com/machinist-dev/machinist/internal/update"
)

var _ = DescribeTable("The verdict on drift", func(paths []string, action machinistv1.DriftAction, reason string) {
	policy := machinistv1.DriftPolicy{Paths: []machinistv1.DriftRule{
		{Path: "/etc/app/", Action: machinistv1.DriftRepair}, {Path: "/etc/app/cache", Action: machinistv1.DriftIgnore},
	}}
	var drifts []change.Drift
	for _, name := range paths {
		drifts = append(drifts, change.Drift{Path: name, Problem: "missing"})
	}
	if reason != "" {
		reason = "the host has drifted from its config: " + reason
	}
	Expect(state.JudgeDrift(policy, update.Findings{Drifts: drifts})).To(Equal(state.Drift{Action: action, Reason: reason}))
},
	Entry("is empty with no drift", nil, machinistv1.DriftAction(""), ""),
	Entry("reports by default", []string{"/etc/application"}, machinistv1.DriftReport, `"/etc/application": missing`),
	Entry("follows the longest rule", []string{"/etc/app/cache/x"}, machinistv1.DriftIgnore, ""),
	Entry("reports rather than ignores", []string{"/etc/app/cache", "/x", "/etc/app/cache/y"}, machinistv1.DriftReport, `"/x": missing`),
	Entry("repairs rather than reports", []string{"/a", "/etc/app/b", "/x"}, machinistv1.DriftRepair,
		`"/a": missing; "/etc/app/b": missing; "/x": missing`),
	Entry("keeps a path from acting on a terminal", []string{"/a\x1b[2J"}, machinistv1.DriftReport, `"/a\x1b[2J": missing`),
)
