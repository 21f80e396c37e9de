package daemon

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

// driftPolicy is a pool's drift policy.
type driftPolicy machinistv1.DriftPolicy

// For returns the action of the longest rule that is name or a directory above it.
func (p driftPolicy) For(name string) machinistv1.DriftAction {
	for ; ; name = path.Dir(name) {
		if i := slices.IndexFunc(p.Paths, func(r machinistv1.DriftRule) bool { return path.Clean(r.Path) == name }); i >= 0 {
			return p.Paths[i].Action
		}
		if name == path.Dir(name) {
			return cmp.Or(p.Action, machinistv1.DriftReport)
		}
	}
}

// Ignores reports whether an update is to leave drift at a path alone.
func (p driftPolicy) Ignores(name string) bool { return p.For(name) == machinistv1.DriftIgnore }

// Spares reports whether a repair is to leave drift at a path alone.
func (p driftPolicy) Spares(name string) bool { return p.For(name) != machinistv1.DriftRepair }

// driftVerdict is what a policy makes of a host's drift.
type driftVerdict struct {
	// Action is the strongest that any of the drift calls for, or empty if there is none.
	Action machinistv1.DriftAction
	// Reason names the drift that is not ignored. It has paths, and never contents.
	Reason string
}

// Judge applies the policy.
func (p driftPolicy) Judge(drifts []change.Drift) driftVerdict {
	var v driftVerdict
	var lines []string
	for _, d := range drifts {
		action := p.For(d.Path)
		if v.Action == "" || v.Action == machinistv1.DriftIgnore || action == machinistv1.DriftRepair {
			v.Action = action
		}
		if action != machinistv1.DriftIgnore {
			lines = append(lines, fmt.Sprintf("%q: %s", d.Path, d.Problem))
		}
	}
	if len(lines) > 0 {
		v.Reason = "the host has drifted from its config: " + message.List(lines, "; ")
	}
	return v
}
