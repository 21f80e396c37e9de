package manager

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/machinist-dev/machinist/internal/kube/timing"
)

// LeaseName is the name of the Lease that the leader holds.
const LeaseName = "machinist-manager"

// ErrLeaseLost means that another manager leads, or soon may.
var ErrLeaseLost = errors.New("lost the leader lease")

// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=machinist-system,resources=leases,verbs=create
// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=machinist-system,resources=leases,resourceNames=machinist-manager,verbs=get;update

// lease is client-go's Lease lock, with two problems fixed. With the plain lock, a
// leader that has lost the lease keeps working for one renew deadline of retries and
// another of trying to release it. That release can also erase its successor's lease.
type lease struct {
	resourcelock.Interface
	timings timing.Timings
	// lost is closed once the lease is known, or must be assumed, to be gone.
	lost chan struct{}
	lose func()
	// expiry runs while the lease is held. Only the elector's goroutine touches it.
	expiry *time.Timer
}

func newLease(config *rest.Config, namespace string, timings timing.Timings) (*lease, error) {
	hostname, err := os.Hostname()
	if err != nil {
		return nil, fmt.Errorf("naming this manager: %w", err)
	}
	identity := resourcelock.ResourceLockConfig{Identity: hostname + "_" + string(uuid.NewUUID())}
	lock, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, namespace, LeaseName, identity, config, timings.LeaseRenewDeadline)
	if err != nil {
		return nil, fmt.Errorf("making the lease's client: %w", err)
	}
	lost := make(chan struct{})
	return &lease{Interface: lock, timings: timings, lost: lost, lose: sync.OnceFunc(func() { close(lost) })}, nil
}

func (l *lease) configure(options *ctrl.Options) {
	options.LeaderElection = true
	options.LeaderElectionID = LeaseName
	options.LeaderElectionResourceLockInterface = l
	options.LeaderElectionReleaseOnCancel = true
	options.LeaseDuration = &l.timings.LeaseDuration
	options.RenewDeadline = &l.timings.LeaseRenewDeadline
	options.RetryPeriod = &l.timings.LeaseRetry
	// After a shutdown timeout, the lease would be released while workers still run.
	// It is safer to let the kubelet kill the process, and the lease expire.
	options.GracefulShutdownTimeout = new(time.Duration(-1))
}

// The calls below outlive their context, bounded by the client's own timeout: a
// renewal that shutdown cut off would be logged as an error.

func (l *lease) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(context.WithoutCancel(ctx))
	if err == nil && l.expiry != nil && record.HolderIdentity != l.Identity() {
		l.lose()
	}
	return record, raw, err
}

func (l *lease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

func (l *lease) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Update)
}

func (l *lease) write(ctx context.Context, record resourcelock.LeaderElectionRecord,
	send func(context.Context, resourcelock.LeaderElectionRecord) error,
) error {
	select {
	case <-l.lost:
		return ErrLeaseLost
	default:
	}
	if err := send(context.WithoutCancel(ctx), record); err != nil {
		return err
	}
	if l.expiry != nil {
		l.expiry.Stop()
		l.expiry = nil
	}
	if record.HolderIdentity == l.Identity() {
		l.expiry = time.AfterFunc(l.timings.Handover(), l.lose)
	}
	return nil
}
