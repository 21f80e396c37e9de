package preview

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/machinist-dev/machinist/internal/config/pipeline"
)

// Reboots counts, by pool, the nodes that this very change will reboot. Unlike On, it
// leaves out a reboot that only an earlier change calls for. It renders only the
// pools that the change bears on, and counts nothing for one that cannot be rendered.
func (c Change) Reboots(nodes []corev1.Node) map[string]int {
	type way struct{ start, was, now string }
	p, answers, counts := c.previewer(), map[way]bool{}, map[string]int{}
	for i := range nodes {
		m := memberOf(&nodes[i])
		w := way{m.start(), p.before.resolver.Select(&nodes[i]).Pool, p.after.resolver.Select(&nodes[i]).Pool}
		if !m.managed() || w.now == "" {
			continue
		}
		if _, known := answers[w]; !known {
			answers[w] = p.reboots(w.start, w.was, w.now)
		}
		if answers[w] {
			counts[w.now]++
		}
	}
	return counts
}

// reboots answers for a node at the config start, which goes from the pool was to the pool now.
func (p previewer) reboots(start, was, now string) bool {
	if was == now && sameInputs(p.before, p.after, now) {
		return false
	}
	to, err := p.after.render(now)
	if err != nil || to.name == start {
		return false
	}
	needsReboot := func(from config) bool { return actionOf(p.causes(from, to).Actions()) == Reboot }
	// The pool's stored target would not do: it trails each change by a second.
	if pipeline.Find(p.before.Pools, was) != nil {
		if earlier, err := p.before.render(was); err == nil && !needsReboot(earlier) {
			return false
		}
	}
	return needsReboot(p.before.stored(start))
}
