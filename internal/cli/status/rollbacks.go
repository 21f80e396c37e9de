package status

import (
	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/rollout/status"
)

// rollbacks shows what the hosts recorded, for the first few nodes that a rollback still degrades.
func (p *page) rollbacks(nodes []status.Node) {
	shown := 0
	for _, n := range nodes {
		if n.Rollback == nil || n.Assessment != mcfgv1.AssessmentDegraded {
			continue
		}
		p.write(0)
		if shown++; shown > named {
			p.write(0, span{"To see every rollback: -o json, or kubectl get rollbackreports", faint})
			return
		}
		p.write(2, span{n.Name, bold}, span{" rolled back " + n.Rollback.Config + ": " + n.Rollback.Reason, plain})
		for _, line := range n.Rollback.Journal {
			p.write(4, span{"  " + line, faint})
		}
	}
}
