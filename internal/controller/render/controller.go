// Package render gives each pool its target: it merges the pool's
// MachineConfigs once they are complete and have settled, stores the result,
// and prunes the results that are no longer needed.
//
// Of a pool it writes spec.configuration and the conditions RenderDegraded and
// RenderWaiting, and on a revert it blanks status.configuration.
package render

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/pipeline"
	"github.com/machinist-dev/machinist/internal/config/render"
	"github.com/machinist-dev/machinist/internal/kube/timing"
)

type renderer struct {
	client   client.Client
	live     client.Reader
	recorder events.EventRecorder
	version  string
	timings  timing.Timings
	memories map[string]*memory
}

// memory is what is kept of a pool between passes. Losing it costs a second
// and a merge.
type memory struct {
	uid types.UID
	settler

	// merged is the fingerprint of the inputs that gave result or fault.
	merged string
	result render.Rendered
	fault  error
	// verified is the fingerprint of the inputs that were last checked with the API
	// server, and crds the record of their CRDs at that time.
	verified, crds string

	// target is the pool's target as it was last seen intact.
	target *mcfgv1.MachineConfig
}

// pass is one look at one pool.
type pass struct {
	*renderer
	*memory
	pool *mcfgv1.MachineConfigPool
}

func (r *renderer) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	// During a rollout the cached pool is mostly too old to be written to.
	pool := &mcfgv1.MachineConfigPool{}
	if err := r.live.Get(ctx, req.NamespacedName, pool); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	if pool.UID == "" || !pool.DeletionTimestamp.IsZero() {
		delete(r.memories, req.Name)
		return reconcile.Result{}, nil
	}
	if m := r.memories[pool.Name]; m == nil || m.uid != pool.UID {
		r.memories[pool.Name] = &memory{uid: pool.UID, settler: settler{quiet: r.timings.RenderQuiet}}
	}
	p := pass{r, r.memories[pool.Name], pool}
	if err := p.guardTarget(ctx); err != nil {
		return reconcile.Result{}, err
	}
	wait, err := p.run(ctx)
	if apierrors.IsNotFound(err) {
		// It may be a whole kind that is missing, and no event says when its CRD is back.
		return reconcile.Result{RequeueAfter: r.timings.InstallPoll}, nil
	}
	return reconcile.Result{RequeueAfter: wait}, err
}

// run returns when to look again if no event comes, or zero.
func (p pass) run(ctx context.Context) (time.Duration, error) {
	selector, err := render.Selector(p.pool)
	if err != nil {
		return 0, p.reportFault(ctx, selectorReason(err), err)
	}
	// The checks and the merge must all see this one list.
	var configs mcfgv1.MachineConfigList
	if err := p.client.List(ctx, &configs, client.UnsafeDisableDeepCopy); err != nil {
		return 0, err
	}
	seen := fingerprint(p.pool, selector, configs.Items)
	p.observe(seen, time.Now())
	if wait := p.remaining(time.Now()); wait > 0 {
		return wait, nil
	}
	objects, err := p.readSources(ctx, configs.Items)
	if err != nil {
		return 0, err
	}
	if wait, err := objects.Pending(p.pool); err != nil {
		return 0, err
	} else if wait != nil {
		return 0, p.reportWait(ctx, *wait)
	}
	if p.merged != seen {
		p.result, p.fault = objects.Render(p.pool)
		p.merged = seen
	}
	if p.fault != nil {
		p.done()
		return 0, p.reportFault(ctx, "InvalidConfig", p.fault)
	}

	last := render.LastRendered(p.pool, configs.Items)
	latest := last != nil && last.Name == p.result.Name
	if p.verified != seen || !latest || p.result.Name != p.pool.Spec.Configuration.Name {
		if wait, again, err := p.verify(ctx, selector, configs.Items); err != nil {
			return 0, err
		} else if wait != nil {
			return again, p.reportWait(ctx, *wait)
		}
	}
	p.done()
	return 0, p.publish(ctx, objects.ControllerConfig(), latest)
}

func selectorReason(err error) string {
	if errors.Is(err, render.ErrSelectingAll) {
		return "SelectingAll"
	}
	return "InvalidSelector"
}

// readSources adds to configs the objects that configs are generated from. It reads them from the
// API server, and after the configs, so it sees all that was applied before any of the configs.
func (p pass) readSources(ctx context.Context, configs []mcfgv1.MachineConfig) (pipeline.Objects, error) {
	var (
		controllers mcfgv1.ControllerConfigList
		kubelets    mcfgv1.KubeletConfigList
		runtimes    mcfgv1.ContainerRuntimeConfigList
		pools       mcfgv1.MachineConfigPoolList
	)
	// Without its CRD the ControllerConfig is missing, and the pool's status should say so.
	err := errors.Join(client.IgnoreNotFound(p.live.List(ctx, &controllers)), p.live.List(ctx, &kubelets), p.live.List(ctx, &runtimes))
	if err == nil && len(kubelets.Items)+len(runtimes.Items) > 0 {
		err = p.live.List(ctx, &pools)
	}
	return pipeline.Objects{
		Configs: configs, ControllerConfigs: controllers.Items, Kubelets: kubelets.Items, Runtimes: runtimes.Items, Pools: pools.Items,
	}, err
}

func (p pass) liveFingerprint(ctx context.Context, selector labels.Selector) (string, error) {
	configs, err := p.liveConfigs(ctx)
	return fingerprint(p.pool, selector, configs), err
}

func (p pass) liveConfigs(ctx context.Context) ([]metav1.PartialObjectMetadata, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(mcfgv1.GroupVersion.WithKind("MachineConfigList"))
	err := p.live.List(ctx, &list)
	return list.Items, err
}

// publish stores the result, and only then points the pool at it.
func (p pass) publish(ctx context.Context, cc *mcfgv1.ControllerConfig, latest bool) error {
	want := p.renderedObject(p.result, cc)
	// On a revert, the new revision also defeats a pruning that is under way.
	if !latest || want.Name != p.pool.Spec.Configuration.Name {
		revision, err := p.nextRevision(ctx)
		if err != nil {
			return err
		}
		want.Annotations[v1alpha1.RevisionAnnotation] = revision
	}
	switch err := p.store(ctx, want); {
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsRequestEntityTooLargeError(err):
		return p.reportFault(ctx, "Refused", err)
	case apierrors.IsForbidden(err):
		// No watch tells when a permission or an admission policy changes.
		return errors.Join(err, p.reportFault(ctx, "Refused", err))
	case err != nil:
		return err
	}
	target := mcfgv1.PoolConfiguration{ObjectReference: corev1.ObjectReference{Name: p.result.Name}}
	for _, name := range p.result.Sources {
		target.Source = append(target.Source, corev1.ObjectReference{APIVersion: mcfgv1.GroupVersion.String(), Kind: "MachineConfig", Name: name})
	}
	if err := p.setTarget(ctx, target); err != nil {
		return err
	}
	return p.reportRendered(ctx)
}
