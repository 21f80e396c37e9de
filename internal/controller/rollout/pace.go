package rollout

import (
	"k8s.io/apimachinery/pkg/util/sets"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/internal/rollout/status"
)

// nextPace times the updates whose slots are freed. The result is stored
// with the write that frees them, so it costs no write of its own.
func nextPace(v *view) mcfgv1.Pace {
	kept := sets.New[string]()
	for _, slot := range v.decision.Slots {
		kept.Insert(slot.Node)
	}
	p := v.pool.Status.Pace
	for _, slot := range v.pool.Status.Slots {
		node := v.nodes[slot.Node]
		if kept.Has(slot.Node) || node == nil || node.UID != slot.NodeUID || slot.Purpose != mcfgv1.SlotUpdate || slot.Maintenance != nil {
			continue
		}
		// Only a node that went all the way says how long the next will take.
		n := protocol.Of(node)
		if n.Sequence >= slot.Sequence && n.Done() && n.Has(v.input.Target) && n.Outcome != machinistv1.OutcomeMatched {
			p = status.RecordDuration(p, n.DrainedFor >= slot.Sequence, v.now.Sub(slot.Since.Time))
		}
	}
	return p
}
