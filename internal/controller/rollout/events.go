package rollout

import (
	"cmp"
	"errors"

	corev1 "k8s.io/api/core/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/budget"
	"github.com/machinist-dev/machinist/internal/membership"
	"github.com/machinist-dev/machinist/internal/message"
)

// announceStatus emits an event for each change of status that is worth one.
func (r *reconciler) announceStatus(p *pass) {
	before, after := p.pool.Status.Conditions, p.status.Conditions
	if p.completes() {
		r.recorder.Eventf(p.pool, nil, corev1.EventTypeNormal, "Completed", "Rollout",
			"All %d nodes are at %s", p.status.MachineCount, p.status.Configuration.Name)
	}
	if after.IsTrue(mcfgv1.PoolNodeDegraded) && !before.IsTrue(mcfgv1.PoolNodeDegraded) {
		r.recorder.Eventf(p.pool, nil, corev1.EventTypeWarning, "NodeDegraded", "Rollout",
			"%s", message.Note(after.Get(mcfgv1.PoolNodeDegraded).Message))
	}
	if was := before.Get(mcfgv1.PoolDegraded); p.invalid != nil && (was == nil || was.Reason != string(mcfgv1.NoticeInvalidSpec)) {
		reason := string(mcfgv1.NoticeInvalidSpec)
		if errors.Is(p.invalid, membership.ErrSelectsAll) {
			reason = "SelectingAll"
		}
		r.recorder.Eventf(p.pool, nil, corev1.EventTypeWarning, reason, "Rollout", "%s", message.Note(p.invalid.Error()))
	}
}

// announceOrders emits one event for each batch of nodes sent to a config.
func (r *reconciler) announceOrders(p *pass, delivered []budget.Order) {
	batches := map[string][]string{}
	for _, order := range delivered {
		if !order.Withdraw {
			batches[order.Config] = append(batches[order.Config], order.Node)
		}
	}
	for config, names := range batches {
		// Events that differ only in their note are merged; the related node keeps them apart.
		r.recorder.Eventf(p.pool, p.nodes[names[0]], corev1.EventTypeNormal, "SetDesiredConfig", "Admit",
			"%s", message.Note("Sent "+message.List(names, ", ")+" to "+cmp.Or(config, "no config")))
	}
}
