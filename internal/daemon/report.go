package daemon

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/kube/message"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/internal/update"
)

const (
	maxReason      = 2000
	maxUnconfirmed = 500
	maxDisplaced   = 900
)

// report is the daemon's half of the protocol: the Node as last read or
// written, and all the writes to it.
type report struct {
	protocol.Node
	object *corev1.Node
	writer client.Writer
	// pending goes along with the next write.
	pending annotations
	// standing holds in every write, whatever else that says.
	standing annotations
}

// annotations are values to write.
type annotations map[string]string

// note has an annotation go along with the next write.
func (r *report) note(key, value string) {
	if r.pending == nil {
		r.pending = annotations{}
	}
	r.pending[key] = value
}

// mirror keeps the Node true to the host's last rollback. While that bars the desired
// config the node is Degraded, from the first moment, so that its pool halts.
func (r *report) mirror(last *update.Rollback, bars bool) error {
	r.standing[machinistv1.RollbackAnnotation] = ""
	if last == nil {
		return nil
	}
	redacted := last.Rollback
	redacted.Reason, redacted.Journal = message.WithoutOutput(redacted.Reason), nil
	text, err := json.Marshal(redacted)
	r.standing[machinistv1.RollbackAnnotation] = string(text)
	if bars {
		r.standing["machinist.dev/outcome"] = string(machinistv1.OutcomeRolledBack)
		r.standing[mcfgv1.StateAnnotation] = string(mcfgv1.NodeDegraded)
		r.standing[mcfgv1.ReasonAnnotation] = fmt.Sprintf("rolled back %s: %s", last.Config, redacted.Reason)
	}
	return err
}

// noteDisplaced says where the host's latest copies are, which the manager makes an event of.
func (r *report) noteDisplaced(copies update.Copies) {
	r.standing[machinistv1.DisplacedAnnotation] = message.Clip(strings.Join(copies.Latest().Lines(), ", "), maxDisplaced)
}

// rest reports an idle node, which is Degraded while it has drift that is not ignored.
func (r *report) rest(ctx context.Context, verdict driftVerdict, phase machinistv1.Phase) error {
	if verdict == (driftVerdict{}) && phase == "" && r.State == mcfgv1.NodeDone && r.Drift == "" && r.Phase == "" {
		return r.write(ctx, nil)
	}
	notes := atRest(r.Current)
	maps.Copy(notes, r.inPhase(phase))
	notes["machinist.dev/drift"] = string(verdict.Action)
	if verdict.Reason != "" {
		notes[mcfgv1.StateAnnotation] = string(mcfgv1.NodeDegraded)
		notes[mcfgv1.ReasonAnnotation] = message.Clip(verdict.Reason, maxReason)
		if notes[mcfgv1.ReasonAnnotation] != r.Reason {
			logf.FromContext(ctx).Info("Found drift", "reason", verdict.Reason)
		}
	}
	return r.write(ctx, notes)
}

// awaitRepair asks for a slot, and says whether the repair has to wait for a window too.
func (r *report) awaitRepair(ctx context.Context, verdict driftVerdict, needsDrain bool) error {
	if !needsDrain {
		r.note("machinist.dev/in-place", "true")
	}
	return r.rest(ctx, verdict, machinistv1.PhaseAwaitingSlot)
}

// announce says which config the host has. If that is news on a node that has
// been managed before (its disk was replaced, say), the way back to its desired
// config is not covered by any admission, and has to wait for one.
func (r *report) announce(ctx context.Context, current string) error {
	notes := atRest(current)
	if r.Declined() {
		notes["machinist.dev/phase"] = string(r.Phase)
	} else if r.Announced() && r.Desired != "" && current != r.Current {
		notes["machinist.dev/phase"] = string(machinistv1.PhaseAwaitingSlot)
		notes["machinist.dev/attempt"] = r.OrderID()
	}
	if current == "" && r.Current == "" {
		delete(notes, mcfgv1.CurrentConfigAnnotation)
	}
	return r.write(ctx, notes)
}

// enter reports a phase. It is sent even if it changes nothing, as proof that
// the Node is still as it was read.
func (r *report) enter(ctx context.Context, phase machinistv1.Phase) error {
	return r.send(ctx, r.atWork(phase))
}

// awaitProof says what a trial lacks.
func (r *report) awaitProof(ctx context.Context, lacking string) error {
	lacking = message.WithoutOutput(lacking)
	notes := r.atWork(machinistv1.PhaseConfirming)
	notes[machinistv1.UnconfirmedAnnotation] = message.Clip(message.Plain(lacking), maxUnconfirmed)
	// A check's complaint may differ each time, and is not worth a write each second.
	if subject, _, _ := strings.Cut(lacking, ": "); strings.HasPrefix(r.Unconfirmed, subject+": ") {
		notes[machinistv1.UnconfirmedAnnotation] = message.WithoutOutput(r.Unconfirmed)
	}
	return r.write(ctx, notes)
}

func (r *report) requestDrain(ctx context.Context) error {
	notes := r.atWork(machinistv1.PhaseDraining)
	notes[mcfgv1.DesiredDrainAnnotation] = string(protocol.Drain(r.Desired))
	return r.write(ctx, notes)
}

func (r *report) requestUncordon(ctx context.Context, current string) error {
	notes := r.atWork(machinistv1.PhaseUncordoning)
	notes[mcfgv1.DesiredDrainAnnotation] = string(protocol.Uncordon(current))
	return r.write(ctx, notes)
}

func (r *report) done(ctx context.Context, current string) error {
	notes := atRest(current)
	notes["machinist.dev/attempt"] = r.OrderID()
	if err := r.write(ctx, notes); err != nil {
		return err
	}
	logf.FromContext(ctx).Info("Done", "config", current)
	return nil
}

// decline reports a node that stays at its current config until it has a new order.
func (r *report) decline(ctx context.Context, current string, phase machinistv1.Phase) error {
	notes := atRest(current)
	notes["machinist.dev/phase"] = string(phase)
	notes["machinist.dev/attempt"] = r.OrderID()
	return r.write(ctx, notes)
}

func (r *report) fail(ctx context.Context, state mcfgv1.NodeState, cause error) error {
	reason := message.Clip(cause.Error(), maxReason)
	// What goes wrong on a retry is often only a consequence of the first failure.
	if state == mcfgv1.NodeDegraded && ((r.State == state && r.Answered()) || r.refusing()) {
		state, reason = r.State, r.Reason
	}
	if state == mcfgv1.NodeUnreconcilable && reason != r.Reason {
		logf.FromContext(ctx).Info("Refused a config", "reason", reason)
	}
	if rolledBack, bars := r.standing[mcfgv1.ReasonAnnotation]; bars {
		r.standing[mcfgv1.ReasonAnnotation] = message.Clip(rolledBack+"; the way back is not finished: "+message.WithoutOutput(cause.Error()), maxReason)
	}
	notes := r.inPhase("")
	if r.Declined() {
		notes = r.inPhase(r.Phase)
	}
	notes[mcfgv1.StateAnnotation] = string(state)
	notes[mcfgv1.ReasonAnnotation] = reason
	return r.write(ctx, notes)
}

func atRest(current string) annotations {
	return annotations{
		mcfgv1.StateAnnotation:            string(mcfgv1.NodeDone),
		mcfgv1.ReasonAnnotation:           "",
		mcfgv1.CurrentConfigAnnotation:    current,
		mcfgv1.PostConfigActionAnnotation: "",
		"machinist.dev/phase":             "",
		"machinist.dev/drift":             "",
		"machinist.dev/in-place":          "",
		machinistv1.UnconfirmedAnnotation: "",
	}
}

func (r *report) atWork(phase machinistv1.Phase) annotations {
	notes := r.inPhase(phase)
	notes["machinist.dev/drift"], notes["machinist.dev/in-place"] = "", ""
	// A failed node stays failed while it retries the same order.
	if !r.Failed() || !r.Answered() {
		notes[mcfgv1.StateAnnotation] = string(mcfgv1.NodeWorking)
		notes[mcfgv1.ReasonAnnotation] = ""
	}
	return notes
}

func (r *report) inPhase(phase machinistv1.Phase) annotations {
	notes := annotations{
		"machinist.dev/phase":             string(phase),
		"machinist.dev/attempt":           r.OrderID(),
		mcfgv1.PostConfigActionAnnotation: "",
		machinistv1.UnconfirmedAnnotation: "",
	}
	if phase == machinistv1.PhaseRebooting {
		notes[mcfgv1.PostConfigActionAnnotation] = mcfgv1.PostConfigRebooting
	}
	return notes
}

// write sends the annotations unless the Node has them already.
func (r *report) write(ctx context.Context, notes annotations) error {
	if maps.Equal(r.with(notes).Annotations, r.object.Annotations) {
		return nil
	}
	return r.send(ctx, notes)
}

// send carries the resourceVersion, so that no report or request can answer an
// order that has been replaced meanwhile.
func (r *report) send(ctx context.Context, notes annotations) error {
	next := r.with(notes)
	if err := r.writer.Patch(ctx, next, client.MergeFromWithOptions(r.object, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("reporting on the Node: %w", err)
	}
	r.object, r.Node, r.pending = next, protocol.Of(next), nil
	return nil
}

func (r *report) with(notes annotations) *corev1.Node {
	next := r.object.DeepCopy()
	if next.Annotations == nil {
		next.Annotations = map[string]string{}
	}
	maps.Copy(next.Annotations, r.flat())
	maps.Copy(next.Annotations, notes)
	maps.Copy(next.Annotations, r.pending)
	maps.Copy(next.Annotations, r.standing)
	maps.DeleteFunc(next.Annotations, func(key, value string) bool { return value == "" && strings.HasPrefix(key, "machinist.dev/") })
	delete(next.Annotations, machinistv1.ReportAnnotation)
	protocol.EditReport(next, func(*protocol.Report) {})
	return next
}

func (r *report) flat() annotations {
	times := func(list ...time.Time) string {
		var stamps []string
		for _, t := range slices.Backward(list) {
			if !t.IsZero() {
				stamps = append(stamps, t.Format(time.RFC3339))
			}
		}
		return strings.Join(stamps, ",")
	}
	flag := map[bool]string{true: "true"}
	return annotations{
		"machinist.dev/attempt": r.Attempt, "machinist.dev/phase": string(r.Phase), "machinist.dev/outcome": string(r.Outcome),
		"machinist.dev/trial": flag[r.OnTrial], "machinist.dev/reapplied": r.Reapplied, "machinist.dev/abandoned": r.Abandoned,
		"machinist.dev/drift": string(r.Drift), "machinist.dev/in-place": flag[r.InPlace], "machinist.dev/repairs": times(r.Repairs[:]...),
		"machinist.dev/drained-repairs": times(r.DrainedRepair), "machinist.dev/rebooted": r.Rebooted, "machinist.dev/reboot-required": r.RebootRequired,
		"machinist.dev/rebooting": strings.Trim(r.RebootStarted.BootID+"/"+r.RebootStarted.Request, "/"),
	}
}
