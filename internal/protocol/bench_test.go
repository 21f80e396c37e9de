package protocol_test

import (
	"testing"

	"github.com/machinist-dev/machinist/internal/protocol"
)

// The rollout controller reads every member of a pool in each reconcile.
func BenchmarkOf(b *testing.B) {
	n := nodeWith(annotations{
		"machineconfiguration.openshift.io/desiredConfig": "rendered-worker-0123456789abcdef0123456789abcdef",
		"machineconfiguration.openshift.io/currentConfig": "rendered-worker-0123456789abcdef0123456789abcdef",
		"machineconfiguration.openshift.io/state":         "Done",
		"machinist.dev/admission":                         "3",
		"machinist.dev/drain":                             `{"drainedFor":3}`,
		"machinist.dev/report":                            `{"attempt":"3/rendered-worker-0123456789abcdef0123456789abcdef","outcome":"Applied"}`,
	})
	b.ReportAllocs()
	for b.Loop() {
		protocol.Of(n)
	}
}
