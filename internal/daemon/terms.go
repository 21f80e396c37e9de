package daemon

import (
	"bytes"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host/health"
	"github.com/machinist-dev/machinist/internal/update"
	"github.com/machinist-dev/machinist/internal/update/guard"
)

// +kubebuilder:rbac:groups="",resources=pods,verbs=list

// guarded returns the route's engine with the terms of the trial that it is about to open.
func (u *pass) guarded(ctx context.Context, way route) (*update.Engine, error) {
	terms, err := guard.NewRollbackSettings(ctx, u.machine, way.policies.confirmTimeout(), way.policies.disruption)
	if err != nil {
		return nil, failuref("%w", err)
	}
	pods, err := u.pods(ctx)
	if err != nil {
		return nil, err
	}
	terms.Attempt = u.report.OrderID()
	terms.Baseline.Heartbeat = health.Heartbeat(u.report.object)
	terms.Baseline.Pods = health.ReadyPods(pods, u.manifestsAmong(way.changes.Changes), u.host.BootID)
	if open := u.host.Trial; open != nil && open.Settings != nil {
		terms.Baseline = terms.Baseline.After(open.Settings.Baseline)
	}

	options := way.options
	options.RollbackSettings = terms
	options.StartGuard = func(ctx context.Context) error {
		u.tell(ctx, guard.Heartbeat{Waiting: "the change is still being put into force"})
		return u.unlessGoingBack(ctx, way, u.installer.Start(ctx))
	}
	return u.engine.With(options), nil
}

// unlessGoingBack drops an error about the guard on the way to the last good
// config. That way has to be open whatever state the host is in.
func (u *pass) unlessGoingBack(ctx context.Context, way route, err error) error {
	if err != nil && way.target.Name == u.host.Current.Name && ctx.Err() == nil {
		logf.FromContext(ctx).Error(err, "Going to the last good config with no guard")
		return nil
	}
	return err
}

func (u *pass) pods(ctx context.Context) ([]corev1.Pod, error) {
	var list corev1.PodList
	if err := u.reader.List(ctx, &list, client.MatchingFields{"spec.nodeName": u.report.Name}); err != nil {
		return nil, fmt.Errorf("listing the node's pods: %w", err)
	}
	return list.Items, nil
}

// manifestsAmong finds static pods by the contents of the files that are to change,
// since distributions differ in where they keep them.
func (u *pass) manifestsAmong(changes []change.Change) []health.Pod {
	var manifests []health.Pod
	for _, c := range changes {
		if c.From.Kind != change.File {
			continue
		}
		if contents, err := u.machine.ReadFile(c.Path); err == nil && bytes.Contains(contents, []byte("Pod")) {
			if pod, ok := health.StaticPod(c.Path, contents); ok {
				manifests = append(manifests, pod)
			}
		}
	}
	return manifests
}
