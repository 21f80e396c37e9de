package daemon

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machinist-dev/machinist/internal/protocol"
)

// reportRetry is the wait after a RollbackReport could not be stored.
const reportRetry = 10 * time.Second

// reportedRollback identifies a stored RollbackReport. One that belongs to an earlier
// Node of this name is garbage collected, so the Node's UID is part of it.
type reportedRollback struct {
	node types.UID
	id   string
}

// The daemon must not get patch: the API server quotes the stored object in a patch's
// errors before any admission policy runs, so one node could read another's report.
// +kubebuilder:rbac:groups=machinist.dev,resources=rollbackreports,verbs=create;delete

// reportRollback stores the host's last rollback, once. A failure is left to a later
// pass, so that it holds up neither the rollback nor the halt of the pool.
func (u *pass) reportRollback(ctx context.Context) {
	last := u.host.Rollback
	if last == nil || u.reportFailed {
		return
	}
	wanted := reportedRollback{node: u.report.UID, id: last.ID}
	if u.reported == wanted {
		return
	}
	report := protocol.RollbackReport(u.report.object, last.Rollback)
	err := u.writer.Create(ctx, report)
	if apierrors.IsAlreadyExists(err) {
		if err = client.IgnoreNotFound(u.writer.Delete(ctx, report)); err == nil {
			err = u.writer.Create(ctx, report)
		}
	}
	if u.reportFailed = err != nil; err == nil {
		u.reported = wanted
	} else if ctx.Err() == nil {
		logf.FromContext(ctx).Error(err, "Cannot store the RollbackReport; will try again")
	}
}
