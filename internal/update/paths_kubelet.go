package update

import (
	"context"
	"errors"
	"slices"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host/kubelet"
)

// putKubelet adds the files that put a config's KubeletConfigs into effect on this host.
func (p paths) putKubelet(ctx context.Context, in planInput, tree *change.Tree, entries []change.Entry) error {
	wanted, err := change.KubeletSettings(entries)
	if err != nil || len(wanted) == 0 {
		return err
	}
	err = kubelet.Put(tree, wanted)
	_, refused := errors.AsType[*change.RefusedError](err)
	switch {
	case refused && in.Offline:
		// An image may get its kubelet after its config.
		tree.Defer("configure the kubelet, which cannot be done yet: " + err.Error())
		return nil
	case in.returning && !in.Offline && (refused || err == nil):
		// The way back has to be open, whatever has become of the kubelet since.
		return nil
	case err != nil:
		return err
	}
	return kubelet.Check(ctx, p.host, tree, wanted, in.Offline)
}

// cost is what the policy says, but for what KubeletConfigs and
// ContainerRuntimeConfigs change: their cost depends on the host.
func cost(policy change.Policy, changes []change.Change, before, after *change.Tree) (change.Actions, error) {
	own, err := kubelet.Cost(policy, changes, before, after)
	if err != nil {
		return nil, err
	}
	if changes, err = withoutIdleCRIO(slices.DeleteFunc(slices.Clone(changes), kubelet.Owns), after); err != nil {
		return nil, err
	}
	actions, err := policy.Cost(changes, before, after)
	return actions.With(own...), err
}

// takeReset moves the removal of the kubelet's checkpoints from the actions into
// the step. Nobody carries out the actions of an offline root, and no boot makes up for this one.
func (s *pathsStep) takeReset(actions change.Actions) change.Actions {
	return slices.DeleteFunc(actions, func(a change.Action) bool {
		if a.Type == change.ResetKubelet {
			s.checkpointDir = a.Name
		}
		return a.Type == change.ResetKubelet
	})
}
