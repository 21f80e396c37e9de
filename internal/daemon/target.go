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
	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/update"
)

var errAwaitingConfigs = errors.New("the target lacks what a vanished pool put on the host")

// route is the way to a config.
type route struct {
	target   update.Target
	policies policies
	options  update.Options
	engine   *update.Engine
	changes  change.Plan
}

// prepare fetches the config to reach and plans the way there.
func (u *pass) prepare(ctx context.Context) (way route, err error) {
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
		way.changes.Actions = way.changes.Actions.With(change.Action{Type: change.Reboot})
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

func (u *pass) fetch(ctx context.Context, name string) (update.Target, error) {
	// The host keeps its last good config, so the way back survives any deletion.
	if u.host.Current.Is(name) || (name == u.host.Current.Name && name != u.report.Desired) {
		return u.host.Current, nil
	}
	config := &mcfgv1.MachineConfig{}
	err := u.reader.Get(ctx, client.ObjectKey{Name: name}, config)
	if apierrors.IsNotFound(err) {
		return update.Target{}, failuref("MachineConfig %s does not exist", name)
	} else if err != nil {
		return update.Target{}, fmt.Errorf("reading MachineConfig %s: %w", name, err)
	}
	return update.Target{Name: name, Pool: ownerOf(config), Spec: config.Spec}, nil
}

func ownerOf(config *mcfgv1.MachineConfig) update.Pool {
	if owner := metav1.GetControllerOf(config); owner != nil && owner.Kind == "MachineConfigPool" {
		return update.Pool{Name: owner.Name, UID: string(owner.UID)}
	}
	return update.Pool{}
}

// mayRemove tells "the configs were deleted" from "the configs are not back
// yet". After a reinstall, or with a recreated pool, a target lacks things only
// because their MachineConfigs have still to be applied.
func (u *pass) mayRemove(ctx context.Context, target update.Target) (bool, error) {
	onHost := u.host.Current
	if u.host.Trial != nil {
		onHost = u.host.Trial.Target
	}
	if target.Name == u.host.Current.Name || target.Pool == onHost.Pool || target.Pool == (update.Pool{}) {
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
	renderer := update.Pool{Name: ownerOf(config).Name, UID: config.Annotations[machinistv1.RenderedForAnnotation]}
	if pool, err := u.livePool(ctx, renderer); pool != nil || err != nil {
		return pool != nil, err
	}

	pool, err := u.livePool(ctx, target.Pool)
	return pool != nil && metav1.HasAnnotation(pool.ObjectMeta, machinistv1.AllowRemovalAnnotation), err
}

// livePool returns that very pool, or nil if it is gone.
func (u *pass) livePool(ctx context.Context, ref update.Pool) (*mcfgv1.MachineConfigPool, error) {
	pool := &mcfgv1.MachineConfigPool{}
	if err := u.read(ctx, ref.Name, pool); err != nil {
		return nil, err
	}
	if pool.UID == "" || string(pool.UID) != ref.UID {
		return nil, nil
	}
	return pool, nil
}
