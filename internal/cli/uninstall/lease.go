package uninstall

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const (
	leaseSeconds  = 30
	renewalPeriod = 2 * time.Second
)

var errLeaseLost = errors.New("a manager, or another uninstall, has taken the lease back; run this again")

// whileLeading stops the managers by taking their lease. Unlike scaling them down, that
// also stops one whose node is out of reach, and ends by itself if this process dies.
func (u Uninstaller) whileLeading(ctx context.Context, steps ...step) error {
	identity := "machinist-uninstall_" + string(uuid.NewUUID())
	var led bool
	err := u.writeLease(ctx, identity, func(holder string) bool { led = holder != ""; return true })
	if apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return inOrder(ctx, steps...) // With no namespace there is no lease for a manager either.
	} else if err != nil {
		return fmt.Errorf("taking the managers' lease: %w", err)
	}
	ours := func(holder string) bool { return holder == identity }

	leading, stop := context.WithCancelCause(ctx)
	renewing := make(chan struct{})
	go func() {
		defer close(renewing)
		for sleep(leading, renewalPeriod) == nil {
			if err := u.writeLease(leading, identity, ours); errors.Is(err, errLeaseLost) {
				stop(err)
			}
		}
	}()
	if led {
		u.Printf("Stopping the manager")
		err = sleep(leading, u.Handover)
	}
	if err == nil {
		err = inOrder(leading, steps...)
	}
	if lost := context.Cause(leading); errors.Is(lost, errLeaseLost) {
		err = lost
	}
	stop(nil)
	<-renewing

	// If this fails, the managers wait for the lease to run out.
	releasing, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewalPeriod)
	defer cancel()
	_ = u.writeLease(releasing, "", ours)
	return err
}

// writeLease names a holder, if the present one may be replaced.
func (u Uninstaller) writeLease(ctx context.Context, holder string, replaceable func(holder string) bool) error {
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(retry.DefaultBackoff, raced, func() error {
		lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: u.namespace, Name: u.Lease}}
		_, err := controllerutil.CreateOrUpdate(ctx, u.Client, lease, func() error {
			if !replaceable(ptr.Deref(lease.Spec.HolderIdentity, "")) {
				return errLeaseLost
			}
			lease.Spec.HolderIdentity, lease.Spec.RenewTime = &holder, new(metav1.NowMicro())
			lease.Spec.LeaseDurationSeconds = new(int32(leaseSeconds))
			return nil
		})
		return err
	})
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
