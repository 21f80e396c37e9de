package daemon

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/update"
)

// mayRemove tells "the configs were deleted" from "the configs are not back
// yet". After a reinstall, or with a recreated pool, a target lacks things only
// because their MachineConfigs have still to be applied.
func (r *reconciler) mayRemove(ctx context.Context, host update.Status, target update.Target) (bool, error) {
	onHost := host.Current
	if host.Trial != nil {
		onHost = host.Trial.Target
	}
	if target.Name == host.Current.Name || target.Pool == onHost.Pool || target.Pool == (update.Pool{}) {
		return true, nil
	}
	if pool, err := r.livePool(ctx, onHost.Pool); pool != nil || err != nil {
		return pool != nil, err
	}

	// A new pool that has rendered the host's very config has all its configs back.
	config := &mcfgv1.MachineConfig{}
	if err := r.get(ctx, onHost.Name, config); err != nil {
		return false, err
	}
	renderer := update.Pool{Name: ownerOf(config).Name, UID: config.Annotations[machinistv1.RenderedForAnnotation]}
	if pool, err := r.livePool(ctx, renderer); pool != nil || err != nil {
		return pool != nil, err
	}

	pool, err := r.livePool(ctx, target.Pool)
	return pool != nil && metav1.HasAnnotation(pool.ObjectMeta, machinistv1.AllowRemovalAnnotation), err
}

// livePool returns that very pool, or nil if it is gone.
func (r *reconciler) livePool(ctx context.Context, ref update.Pool) (*mcfgv1.MachineConfigPool, error) {
	pool := &mcfgv1.MachineConfigPool{}
	if err := r.get(ctx, ref.Name, pool); err != nil {
		return nil, err
	}
	if pool.UID == "" || string(pool.UID) != ref.UID {
		return nil, nil
	}
	return pool, nil
}
