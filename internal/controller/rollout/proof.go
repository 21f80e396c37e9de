package rollout

import (
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/message"
	"github.com/machinist-dev/machinist/internal/provenance"
)

// halt returns what stops the pool's target, or nil.
func (v *view) halt() *mcfgv1.Halt { return v.input.Proof.HaltOf(v.pool.Spec.Configuration.Name) }

// newHalt returns the halt of the target, if the stored status lacks it.
func (v *view) newHalt() *mcfgv1.Halt {
	halt := v.halt()
	if halt == nil {
		return nil
	}
	if old := v.pool.Status.Proof.HaltOf(halt.Config); old != nil && old.ID == halt.ID {
		return nil
	}
	return halt
}

// findChanges adds to a halt which MachineConfigs it may be owed to.
func findChanges(ctx context.Context, from client.Reader, halt *mcfgv1.Halt) error {
	records := []string{provenance.None, provenance.None}
	for i, name := range []string{halt.LastGood, halt.Config} {
		if name == "" {
			continue
		}
		config := &mcfgv1.MachineConfig{}
		if err := from.Get(ctx, client.ObjectKey{Name: name}, config, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("reading MachineConfig %s: %w", name, err)
		}
		records[i] = config.Annotations[machinistv1.SourcesAnnotation]
	}
	halt.Changes = message.List(provenance.Changes(records[0], records[1]), ", ")
	return nil
}

// explainHalt puts the node's own words last, as an event cuts the text short.
func explainHalt(pool string, halt *mcfgv1.Halt) string {
	text := fmt.Sprintf("The rollout of %s is halted, because it was rolled back on node %s.", halt.Config, halt.Node)
	if halt.Changes != "" {
		text += " MachineConfigs that changed: " + halt.Changes + "."
	}
	return text + fmt.Sprintf(" Fix or delete the MachineConfig at fault, or run \"machinist retry %s\" to try it again. Cause: %s",
		pool, halt.Reason)
}

// proofNotices says why nodes are kept from the target: a halt, or its canaries.
func proofNotices(v *view) []mcfgv1.Notice {
	if halt := v.halt(); halt != nil {
		return []mcfgv1.Notice{{
			Reason: mcfgv1.NoticeHalted, Message: explainHalt(v.pool.Name, halt), Nodes: []string{halt.Node}, NodeCount: 1,
		}}
	}
	if !v.input.Trying() {
		return nil
	}
	stages := map[string]mcfgv1.CanaryStage{}
	for _, c := range v.input.Proof.Canaries {
		stages[c.Node] = c.Stage
	}
	var all, pending, unwell []string
	waiting := false
	for _, n := range v.members {
		switch stage, isCanary := stages[n.Name]; {
		case !isCanary:
			waiting = waiting || v.input.Behind(n)
			continue
		case stage != mcfgv1.CanaryConfirmed:
			pending = append(pending, n.Name)
		case !n.Well():
			unwell = append(unwell, n.Name)
		}
		all = append(all, n.Name)
	}
	switch {
	case !waiting:
		return nil
	case len(unwell) > 0:
		return nodeNotice(mcfgv1.NoticeCanaryUnhealthy, unwell, "The other nodes wait, because canaries have turned unhealthy: %s. "+
			"Fix or delete the MachineConfig at fault, or mend the node; the soak then starts over.", unwell)
	case v.input.Proof.SoakingSince != nil:
		return nodeNotice(mcfgv1.NoticeSoaking, all, "The other nodes wait until "+v.soakEnd().UTC().Format(time.RFC3339)+
			", while the target soaks on %s. To go on sooner, lower spec.soak of RolloutPolicy "+v.pool.Name+".", all)
	default:
		return nodeNotice(mcfgv1.NoticeCanary, pending, "The other nodes wait until canaries have confirmed the target: %s. "+
			"The number of canaries is spec.canary of RolloutPolicy "+v.pool.Name+".", pending)
	}
}

// soakEnd is zero if there is no soak.
func (v *view) soakEnd() time.Time {
	if since := v.input.Proof.SoakingSince; since != nil {
		return since.Add(v.input.Soak)
	}
	return time.Time{}
}
