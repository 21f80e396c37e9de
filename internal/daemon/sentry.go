package daemon

import (
	"context"
	"time"

	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/internal/host/systemd"
	"github.com/machinist-dev/machinist/internal/update"
)

const (
	// settleTime lets whoever changes a file finish, and bounds the rate of looks.
	settleTime = 500 * time.Millisecond
	// patrolInterval bounds the life of a change that brings no file event, such as a mount.
	patrolInterval = time.Minute
)

// sentry watches the host's disk, and wakes the daemon when what it finds there
// changes. It needs no API server, so a busy file costs the cluster nothing.
//
// It runs as a request of its own in the daemon's one worker, and thus never
// sees an update half made.
type sentry struct {
	engine *update.Engine
	host   *host.Host
	node   string

	queue   workqueue.TypedRateLimitingInterface[ctrl.Request]
	watcher *host.Watcher
	last    update.Findings
	// flagged says that the host needed a reboot at the last look.
	flagged bool
}

// patrol is the sentry's request. No Node has an empty name.
func patrol() ctrl.Request { return ctrl.Request{} }

// Start makes the sentry a source of the daemon's requests.
func (s *sentry) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
	s.queue = queue
	queue.AddAfter(patrol(), patrolInterval)
	watcher, err := s.host.NewWatcher(func() { queue.AddAfter(patrol(), settleTime) })
	if err != nil {
		logf.FromContext(ctx).Error(err, "Drift will be noticed only once a minute")
		return nil
	}
	s.watcher = watcher
	context.AfterFunc(ctx, func() { _ = watcher.Close() })
	return nil
}

func (s *sentry) patrol(ctx context.Context) (ctrl.Result, error) {
	before, flagged := s.last, s.flagged
	if found, err := s.inspect(ctx); err != nil {
		return ctrl.Result{}, err
	} else if !found.Equal(before) || flagged != s.flagged {
		s.queue.Add(ctrl.Request{NamespacedName: client.ObjectKey{Name: s.node}})
	}
	return ctrl.Result{RequeueAfter: patrolInterval}, nil
}

func (s *sentry) inspect(ctx context.Context) (update.Findings, error) {
	found, err := s.engine.Inspect(ctx, func(paths []string) {
		if s.watcher == nil {
			return
		}
		if err := s.watcher.Watch(append(paths, systemd.RebootFlags()...)); err != nil && ctx.Err() == nil {
			logf.FromContext(ctx).Error(err, "Some drift will be noticed only once a minute")
		}
	})
	if err == nil {
		s.flagged, err = systemd.RebootRequired(s.host)
	}
	if err != nil {
		return found, failuref("looking for drift: %w", err)
	}
	s.last = found
	return found, nil
}
