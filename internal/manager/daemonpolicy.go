package manager

import (
	"context"
	"errors"
	"fmt"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machinist-dev/machinist/internal/kube/install"
)

// daemonPolicyWatch stops the manager, leader or not, when the daemon's admission policy is missing.
// A check at start is not enough: the DaemonSet may be created later, or the policy deleted.
type daemonPolicyWatch struct {
	mgr     ctrl.Manager
	poll    time.Duration
	changed chan struct{}
}

func watchDaemonPolicy(ctx context.Context, mgr ctrl.Manager, poll time.Duration) error {
	w := daemonPolicyWatch{mgr: mgr, poll: poll, changed: make(chan struct{}, 1)}
	handler := toolscache.ResourceEventHandlerFuncs{AddFunc: w.wake, UpdateFunc: func(_, object any) { w.wake(object) }, DeleteFunc: w.wake}
	for _, kind := range []client.Object{
		&appsv1.DaemonSet{}, &admissionv1.ValidatingAdmissionPolicy{}, &admissionv1.ValidatingAdmissionPolicyBinding{},
	} {
		informer, err := mgr.GetCache().GetInformer(ctx, kind)
		if err == nil {
			_, err = informer.AddEventHandler(handler)
		}
		if err != nil {
			return fmt.Errorf("watching %T: %w", kind, err)
		}
	}
	return mgr.Add(w)
}

func (w daemonPolicyWatch) wake(any) {
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

func (daemonPolicyWatch) NeedLeaderElection() bool { return false }

func (w daemonPolicyWatch) Start(ctx context.Context) error {
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-w.changed:
		case <-retry:
		}
		if retry = nil; install.CheckDaemonPolicy(ctx, w.mgr.GetCache()) == nil {
			continue
		}
		// The three caches can lag behind each other, so check with the API server.
		switch err := install.CheckDaemonPolicy(ctx, w.mgr.GetAPIReader()); {
		case errors.Is(err, install.ErrDaemonUnconfined):
			return err
		case err != nil && ctx.Err() == nil:
			w.mgr.GetLogger().Error(err, "Cannot check the daemon's admission policy; will try again")
		}
		retry = time.After(w.poll)
	}
}
