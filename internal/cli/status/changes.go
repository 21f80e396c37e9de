package status

import (
	"slices"
	"time"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/rollout/status"
)

// Changes lays out what is new in a report, as lines of a log.
func (s Style) Changes(before, after status.Report, now time.Time) []string {
	p := &page{Style: s}
	log := func(subject string, word span, rest string) {
		p.write(len(time.TimeOnly)+2, span{now.Format(time.TimeOnly), dim}, span{"  " + subject + "  ", plain}, word, span{rest, plain})
	}
	was := make(map[string]status.NodeReport, len(before.Nodes))
	for _, n := range before.Nodes {
		was[n.Name] = n
	}
	for _, n := range after.Nodes {
		if !worthLogging(was[n.Name], n) {
			continue
		}
		word, rest := span{string(n.Phase), assessmentColor(n.Assessment)}, ""
		if n.Assessment == mcfgv1.AssessmentDegraded || n.Assessment == mcfgv1.AssessmentUnavailable {
			word.text = string(n.Assessment)
		}
		if n.Message != "" {
			rest = ": " + n.Message
		}
		log("node "+n.Name, word, rest)
	}
	for _, pool := range after.Pools {
		var old status.PoolReport
		if i := slices.IndexFunc(before.Pools, func(p status.PoolReport) bool { return p.Name == pool.Name }); i >= 0 {
			old = before.Pools[i]
		}
		if old.State != pool.State || old.Counts.Updated != pool.Counts.Updated || old.Counts.Total != pool.Counts.Total {
			rest := ": " + counts(pool.Counts) + "."
			if pool.Estimate != nil {
				rest += " " + estimate(pool)
			}
			log("pool "+pool.Name, span{string(pool.State), stateColor(pool.State)}, rest)
		}
		for _, n := range pool.Notices {
			if !slices.ContainsFunc(old.Notices, func(o status.Notice) bool { return o.Reason == n.Reason && o.Message == n.Message }) {
				log("pool "+pool.Name, span{string(n.Reason), noticeColor(n)}, ": "+n.Message)
			}
		}
	}
	return p.lines
}

// worthLogging leaves out the nodes that only wait, or only stop waiting: a new target,
// or a revert, would give a line for every node of its pool. old is zero for a node not seen before.
func worthLogging(old, n status.NodeReport) bool {
	switch n.Assessment {
	case mcfgv1.AssessmentOutdated, mcfgv1.AssessmentExcluded:
		return false
	case mcfgv1.AssessmentCompleted:
		if old.Name == "" || (old.Assessment == mcfgv1.AssessmentOutdated && old.CurrentConfig == n.CurrentConfig) {
			return false
		}
	default:
	}
	return old.Phase != n.Phase || old.Assessment != n.Assessment || old.Message != n.Message
}
