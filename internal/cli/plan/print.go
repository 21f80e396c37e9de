package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/machinist-dev/machinist/internal/cli/command"
	"github.com/machinist-dev/machinist/internal/config/diff"
	"github.com/machinist-dev/machinist/internal/kube/message"
	"github.com/machinist-dev/machinist/internal/rollout/preview"
)

type printer struct{ command.Printer }

func (p printer) plan(report preview.Report) {
	for _, pool := range report.Pools {
		p.pool(pool)
		p.Linef("")
	}
	p.Linef("%s", summarize(report))
}

func (p printer) pool(pool preview.PoolPlan) {
	switch {
	case !pool.Changed:
		p.Linef("Pool %s: no change", pool.Name)
	case pool.From == pool.To:
		p.Linef("Pool %s: keeps %s, which some nodes have yet to reach", pool.Name, pool.To)
	default:
		p.Linef("Pool %s: %s -> %s", pool.Name, cmp.Or(pool.From, "no config"), pool.To)
	}
	p.unified(pool.Diff)
	for _, group := range pool.Groups {
		if len(group.Diff) > 0 {
			p.Linef("")
			p.Linef("  For the nodes at %s:", cmp.Or(group.From, "no config"))
			p.unified(group.Diff)
		}
	}
	if pool.Changed {
		p.Linef("")
	}
	if pool.Changed && len(pool.Groups) == 0 {
		p.Linef("  No node to update.")
	}
	for _, group := range pool.Groups {
		p.group(group, pool.From)
	}
	p.blockers(pool.Blockers)
	if pool.Estimate != nil {
		p.Linef("  Waves: %s", describeWaves(pool.Waves))
		p.Linef("  Estimate: %s", describeEstimate(*pool.Estimate))
	}
	for _, note := range pool.Notes {
		p.Linef("  Note: %s", strings.ReplaceAll(note, "\n", "; "))
	}
}

// unified prints diffs with no indent, so that tools can colour them.
func (p printer) unified(entries []diff.Entry) {
	for _, entry := range entries {
		p.Linef("")
		for line := range strings.Lines(entry.Unified) {
			cells := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
			for i := range cells {
				cells[i] = command.Escape(cells[i])
			}
			_, _ = fmt.Fprintln(p, strings.Join(cells, "\t"))
		}
	}
}

func (p printer) group(group preview.Group, poolFrom string) {
	who := "each node"
	if len(group.Nodes) > 0 {
		who = message.Count(len(group.Nodes), "node") + " (" + message.List(group.Nodes, ", ") + ")"
	}
	if group.From != poolFrom {
		who += " at " + cmp.Or(group.From, "no config")
	}
	p.Linef("  Action for %s: %s", who, group.Action)
	if group.Action != preview.None {
		p.Linef("    Steps: %s", strings.Join(group.Steps, ", "))
	}
	for _, change := range group.ForcedBy {
		p.Linef("    Forced by: %s", change)
	}
}

func (p printer) blockers(blockers []preview.Blocker) {
	for i, b := range blockers {
		if i == message.MaxListed {
			p.Linef("  Blocked: by %d more; -o json lists them all", len(blockers)-i)
			return
		}
		why := "matches waitForPods and has to finish by itself"
		if len(b.Budgets) > 0 {
			why = "is held by PodDisruptionBudget " + message.List(b.Budgets, " and ")
		}
		p.Linef("  Blocked: on %s, pod %s/%s %s", b.Node, b.Namespace, b.Pod, why)
	}
}

// describeWaves counts consecutive waves of the same size: "3 of 2 nodes".
func describeWaves(waves []int) string {
	var runs []string
	for rest := waves; len(rest) > 0; {
		length := slices.IndexFunc(rest, func(size int) bool { return size != rest[0] })
		if length < 0 {
			length = len(rest)
		}
		runs, rest = append(runs, strconv.Itoa(length)+" of "+message.Count(rest[0], "node")), rest[length:]
	}
	return strings.Join(runs, ", then ")
}

func describeEstimate(e preview.Estimate) string {
	text := "about " + duration.HumanDuration(time.Duration(e.Seconds)*time.Second)
	if e.Measured {
		return text + ", from updates measured in this pool"
	}
	return text + ", assumed: this pool has not timed such an update yet"
}

func summarize(report preview.Report) string {
	if !report.Changed {
		return "No changes."
	}
	pools, nodes := 0, map[preview.Action]int{}
	for _, pool := range report.Pools {
		if pool.Changed {
			pools++
		}
		for _, group := range pool.Groups {
			nodes[group.Action] += len(group.Nodes)
		}
	}
	var parts []string
	for _, action := range []preview.Action{preview.Reboot, preview.Drain, preview.Restart, preview.Reload, preview.None} {
		if nodes[action] > 0 {
			parts = append(parts, fmt.Sprintf("%s on %s", action, message.Count(nodes[action], "node")))
		}
	}
	if len(parts) == 0 {
		parts = []string{string(report.Action)}
	}
	return fmt.Sprintf("Changes in %s. Action: %s.", message.Count(pools, "pool"), strings.Join(parts, ", "))
}
