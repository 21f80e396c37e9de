package state_test

import (
	"errors"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/daemon/state"
	"github.com/machinist-dev/machinist/internal/host/health"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/internal/update"
)

func TestState(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Daemon state")
}

var (
	noon       = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	errDisk    = errors.New("the disk is full")
	errRefused = change.RefuseHost("/etc/a", "it is a directory")
	restart    = change.Actions{{Type: change.Restart, Name: "a.service"}}
	reboot     = change.Actions{{Type: change.Reboot}}
)

type edit func(*state.Facts)

// facts are those of an idle node at config "a", after the edits.
func facts(edits ...edit) state.Facts {
	f := state.Facts{Now: noon, ReadyBootID: "boot", Host: &update.Status{Current: update.Target{Name: "a"}, BootID: "boot"}}
	f.Node.Order = protocol.Order{Desired: "a", Sequence: 1}
	f.Node.Report = protocol.Report{State: mcfgv1.NodeDone, Current: "a", Attempt: "1/a"}
	all(edits...)(&f)
	return f
}

func all(edits ...edit) edit {
	return func(f *state.Facts) {
		for _, e := range edits {
			e(f)
		}
	}
}

// What the manager does.

func ordered(config string) edit {
	return func(f *state.Facts) { f.Node.Desired, f.Node.Sequence = config, f.Node.Sequence+1 }
}
func held(f *state.Facts)            { f.Node.HeldBy = "firmware/uid" }
func rebootRequested(f *state.Facts) { f.Node.Reboot = "r1" }
func retryApproved(f *state.Facts)   { f.Node.Retry = "R" }
func uncordoned(f *state.Facts)      { f.Node.Cordoned = false }

// What the daemon has reported.

func inPhase(phase machinistv1.Phase) edit {
	return func(f *state.Facts) {
		f.Node.State, f.Node.Phase, f.Node.Attempt = mcfgv1.NodeWorking, phase, f.Node.OrderID()
	}
}

func declined(phase machinistv1.Phase) edit {
	return all(inPhase(phase), func(f *state.Facts) { f.Node.State = mcfgv1.NodeDone })
}

func degraded(f *state.Facts) { f.Node.State, f.Node.Reason = mcfgv1.NodeDegraded, "the first error" }

func refusedLate(f *state.Facts) {
	inPhase("")(f)
	f.Node.State, f.Node.Reason, f.Node.RefusedLate = mcfgv1.NodeUnreconcilable, "no such unit", f.Node.OrderID()
}

func draining(f *state.Facts) {
	inPhase(machinistv1.PhaseDraining)(f)
	f.Node.Drain = protocol.Drain(f.Node.Desired)
}

func drained(f *state.Facts) {
	draining(f)
	f.Node.LastDrain, f.Node.Cordoned, f.Node.OwnCordon = f.Node.Drain, true, true
}

func rebootStarted(bootID string) edit {
	return all(inPhase(machinistv1.PhaseRebooting), func(f *state.Facts) {
		f.Node.RebootStarted = protocol.StartedReboot{Request: "r1", BootID: bootID}
	})
}

// What the host has.

func onTrial(config string, pending change.Actions) edit {
	return func(f *state.Facts) {
		trial := &update.Trial{
			Target: update.Target{Name: config}, Stage: update.Confirming, Pending: pending, LastGood: config == f.Host.Current.Name,
			Settings: &update.RollbackSettings{Timeout: time.Hour, Attempt: f.Node.OrderID()},
		}
		if pending.Has(change.Reboot) {
			trial.Stage = update.Rebooting
		} else if len(pending) > 0 {
			trial.Stage = update.Activating
		}
		f.Host.Trial = trial
	}
}

func rolledBack(f *state.Facts) {
	f.Host.Rollback = &update.Rollback{Rollback: machinistv1.Rollback{ID: "R", Config: "b", Reason: "no kubelet", Journal: []string{"secret"}}}
}
func rollbackPending(f *state.Facts) { rolledBack(f); f.Host.Trial.Stage = update.RollbackPending }
func hostAt(config string) edit      { return func(f *state.Facts) { f.Host.Current.Name = config } }
func incomplete(f *state.Facts)      { f.Host.Current.Incomplete, f.Node.Incomplete = true, true }
func notReady(f *state.Facts)        { f.ReadyBootID = "" }
func cannotReboot(f *state.Facts)    { f.CannotReboot = errors.New("it has no systemd") }

// What actions have found.

func drifted(action machinistv1.DriftAction) edit {
	return func(f *state.Facts) {
		f.Drift = &state.Drift{Action: action}
		if action != "" && action != machinistv1.DriftIgnore {
			f.Drift.Reason = "/etc/a is missing"
		}
	}
}
func forced(f *state.Facts) { f.Drift = &state.Drift{Forced: true} }

func planned(actions change.Actions) edit {
	return func(f *state.Facts) { f.Plan = &state.Plan{Plan: change.Plan{Actions: actions}} }
}
func planFailed(err error) edit       { return func(f *state.Facts) { f.Plan = &state.Plan{Err: err} } }
func awaitsConfigs(f *state.Facts)    { f.Plan = &state.Plan{AwaitsConfigs: true} }
func plannedSettings(f *state.Facts)  { planned(reboot)(f); f.Plan.Settings = []string{"add quiet"} }
func guardInstalled(f *state.Facts)   { f.GuardInstalled = true }
func readyToApply(f *state.Facts)     { f.GuardInstalled, f.BaselineRecorded = true, true }
func meetsLateRefusal(f *state.Facts) { f.LateRefusal = errRefused }
func activateFailed(f *state.Facts)   { f.ActivateErr = errDisk }
func unverified(err error) edit       { return func(f *state.Facts) { f.Unverified = err } }
func verified(f *state.Facts)         { f.Verified = true }
func toldToStay(f *state.Facts)       { f.Node.AcceptsIncomplete = true }
func checking(f *state.Facts)         { f.CheckingSince = noon.Add(-time.Minute) }
func overdue(f *state.Facts)          { f.CheckingSince = noon.Add(-2 * time.Hour) }
func healthy(f *state.Facts)          { checking(f); f.Verdict = &health.Verdict{} }
func unitFailed(f *state.Facts) {
	checking(f)
	f.Verdict = &health.Verdict{Reason: "failed", Failed: true}
}

func waitsFor(reason string) edit {
	return all(checking, func(f *state.Facts) { f.Verdict = &health.Verdict{Reason: reason} })
}

func committed(f *state.Facts) {
	f.Host.Current.Name, f.Host.Trial, f.Findings = f.Node.Desired, nil, state.Findings{Committed: true}
}
