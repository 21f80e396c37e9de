package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/render"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

// halt returns what stops the pool's target, or nil.
func (v *view) halt() *mcfgv1.Halt { return v.input.Canary.HaltOf(v.pool.Spec.Configuration.Name) }

// findChanges adds to a halt the MachineConfigs that may have caused it.
func findChanges(ctx context.Context, from client.Reader, halt *mcfgv1.Halt) error {
	before, errBefore := readSources(ctx, from, halt.LastGood)
	after, errAfter := readSources(ctx, from, halt.Config)
	halt.Changes = cmp.Or(halt.Changes, message.List(render.ChangedSources(before, after), ", "))
	halt.ChangeIDs = render.ChangeIDs([]string{before}, after)
	return errors.Join(errBefore, errAfter)
}

// explainHalt puts the node's own message last, because an event cuts the text short.
func explainHalt(pool string, halt *mcfgv1.Halt) string {
	text := fmt.Sprintf("The rollout of %s is halted, because it was rolled back on node %s.", halt.Config, halt.Node)
	if halt.Pool != "" {
		text = fmt.Sprintf("The rollout of %s is halted, because a change in it was rolled back on node %s of pool %s.", halt.Config, halt.Node, halt.Pool)
	}
	if halt.Changes != "" {
		text += " MachineConfigs that changed: " + halt.Changes + "."
	}
	text += fmt.Sprintf(" Fix or delete the MachineConfig that caused it, or run \"machinist retry %s\" to try it again.", cmp.Or(halt.Pool, pool))
	if halt.Pool != "" {
		text += fmt.Sprintf(" To try it in this pool only, run \"machinist retry %s\".", pool)
	}
	return text + " Cause: " + halt.Reason
}

// addCanaries says why nodes are kept from the target: a halt, or its canaries.
func (l *noticeList) addCanaries() {
	if halt := l.halt(); halt != nil {
		l.add(mcfgv1.NoticeHalted, explainHalt(l.pool.Name, halt), halt.Node)
	}
	if !l.input.NeedsCanaries() {
		return
	}
	if first := l.decision.TriesFirst; first != "" {
		l.add(mcfgv1.NoticeSharedChange, "Pool "+first+" tries the same change first. "+
			"This pool starts its own canary once a node there has confirmed the change, or if none there gets to apply it.")
		return
	}
	stages := map[string]mcfgv1.CanaryStage{}
	for _, c := range l.input.Canary.Canaries {
		stages[c.Node] = c.Stage
	}
	all, pending, unwell, othersWait := details{}, details{}, details{}, false
	for _, n := range l.members {
		stage, isCanary := stages[n.Name]
		if !isCanary {
			othersWait = othersWait || l.input.Behind(n)
			continue
		}
		if all[n.Name] = ""; stage != mcfgv1.CanaryConfirmed {
			pending[n.Name] = ""
		} else if !n.Well() {
			unwell[n.Name] = ""
		}
	}
	switch {
	case !othersWait:
		return
	case len(unwell) > 0:
		l.addNodes(mcfgv1.NoticeCanaryUnhealthy, unwell, "The other nodes wait, because canaries have turned unhealthy: %s. "+
			"Fix or delete the MachineConfig that caused it, or fix the node; the soak then starts over.")
	case l.input.Canary.SoakingSince != nil:
		l.addNodes(mcfgv1.NoticeSoaking, all, "The other nodes wait until "+l.soakEnd().UTC().Format(time.RFC3339)+
			", while the target soaks on %s. To go on sooner, lower spec.soak of RolloutPolicy "+l.pool.Name+".")
	default:
		l.addNodes(mcfgv1.NoticeCanary, pending, "The other nodes wait until canaries have confirmed the target: %s. "+
			"The number of canaries is spec.canary of RolloutPolicy "+l.pool.Name+".")
	}
}

// soakEnd is zero if there is no soak.
func (v *view) soakEnd() time.Time {
	if since := v.input.Canary.SoakingSince; since != nil {
		return since.Add(v.input.Soak)
	}
	return time.Time{}
}
