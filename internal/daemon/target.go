package daemon

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/apply"
	"github.com/machinist-dev/machinist/internal/plan"
)

var errAwaitingConfigs = errors.New("the target lacks what a vanished pool put on the host")

// route is the way to a config.
type route struct {
	target   apply.Target
	policies policies
	options  apply.Options
	engine   *apply.Engine
	changes  plan.Plan
}

// prepare fetches the config to reach and plans the way there.
func (u *update) prepare(ctx context.Context) (way route, err error) {
	target, err := u.fetch(ctx, goalOf(u.report.Node, u.host))
	if err != nil {
		return way, err
	}
	if way, err = u.routeTo(ctx, target); err != nil {
		return way, err
	}
	if way.changes, err = way.engine.Plan(ctx, way.target); err != nil {
		return way, failuref("%s: %w", way.target.Name, err)
	}
	// A change shares a requested reboot, and is on trial through it.
	if u.rebootWanted() && !way.changes.Empty() {
		way.options.Reboot = true
		way.changes.Actions = way.changes.Actions.With(plan.Action{Type: plan.Reboot})
	}
	if len(way.changes.Removals()) > 0 {
		if allowed, err := u.mayRemove(ctx, way.target); err != nil {
			return way, err
		} else if !allowed {
			return way, errAwaitingConfigs
		}
	}
	return way, nil
}

func (u *update) fetch(ctx context.Context, name string) (apply.Target, error) {
	// The host keeps its last good config, so the way back survives any deletion.
	if name == u.host.Current.Name {
		return u.host.Current, nil
	}
	config := &mcfgv1.MachineConfig{}
	err := u.reader.Get(ctx, client.ObjectKey{Name: name}, config)
	if apierrors.IsNotFound(err) {
		return apply.Target{}, failuref("MachineConfig %s does not exist", name)
	} else if err != nil {
		return apply.Target{}, fmt.Errorf("reading MachineConfig %s: %w", name, err)
	}
	return apply.Target{Name: name, Pool: ownerOf(config), Spec: config.Spec}, nil
}

func ownerOf(config *mcfgv1.MachineConfig) apply.Pool {
	if owner := metav1.GetControllerOf(config); owner != nil && owner.Kind == "MachineConfigPool" {
		return apply.Pool{Name: owner.Name, UID: string(owner.UID)}
	}
	return apply.Pool{}
}

// mayRemove tells "the configs were deleted" from "the configs are not back
// yet". After a reinstall, or with a recreated pool, a target lacks things only
// because their MachineConfigs have still to be applied.
func (u *update) mayRemove(ctx context.Context, target apply.Target) (bool, error) {
	onHost := u.host.Current
	if u.host.Trial != nil {
		onHost = u.host.Trial.Target
	}
	if target.Name == u.host.Current.Name || target.Pool == onHost.Pool || target.Pool == (apply.Pool{}) {
		return true, nil
	}
	if pool, err := u.livePool(ctx, onHost.Pool); pool != nil || err != nil {
		return pool != nil, err
	}

	// A new pool that has rendered the host's very config has all its configs back.
	config := &mcfgv1.MachineConfig{}
	if err := u.read(ctx, onHost.Name, config); err != nil {
		return false, err
	}
	renderer := apply.Pool{Name: ownerOf(config).Name, UID: config.Annotations[machinistv1.RenderedForAnnotation]}
	if pool, err := u.livePool(ctx, renderer); pool != nil || err != nil {
		return pool != nil, err
	}

	pool, err := u.livePool(ctx, target.Pool)
	return pool != nil && metav1.HasAnnotation(pool.ObjectMeta, machinistv1.AllowRemovalAnnotation), err
}

// livePool returns that very pool, or nil if it is gone.
func (u *update) livePool(ctx context.Context, ref apply.Pool) (*mcfgv1.MachineConfigPool, error) {
	pool := &mcfgv1.MachineConfigPool{}
	if err := u.read(ctx, ref.Name, pool); err != nil {
		return nil, err
	}
	if pool.UID == "" || string(pool.UID) != ref.UID {
		return nil, nil
	}
	return pool, nil
}
