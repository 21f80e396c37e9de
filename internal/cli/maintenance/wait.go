package maintenance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/cli/command"
)

// pollInterval is how often a request is read. Polling, unlike a watch, needs no special
// handling when the API server's own node reboots.
const pollInterval = 500 * time.Millisecond

var errDeleted = errors.New("someone has deleted the request")

// createAndWait deletes the request that it has created if it gives up, so that
// no node is drained for somebody who has left.
func (o *options) createAndWait(ctx context.Context, action machinistv1.MaintenanceAction, annotations map[string]string) (*machinistv1.NodeMaintenance, error) {
	request, created, err := o.createOrReuse(ctx, action, annotations)
	if err != nil {
		return nil, err
	}
	switch err := o.await(ctx, request); {
	case err == nil:
		return request, nil
	case errors.Is(err, errDeleted):
		return nil, err
	case request.Status.Phase == machinistv1.MaintenanceRebooting:
		return nil, fmt.Errorf("%w\nThe reboot has begun, and goes on", err)
	case !created:
		return nil, errors.Join(fmt.Errorf("%w\nThe request is still open. To withdraw it: %s", err, o.finishHint()), o.markIdle(ctx, request))
	default:
		return nil, errors.Join(err, cmp.Or(o.release(ctx, request), errors.New("the request is withdrawn")))
	}
}

// await reports progress until a Drain is Ready, or a Reboot Completed.
func (o *options) await(ctx context.Context, request *machinistv1.NodeMaintenance) error {
	waiting, cancel := watchtools.ContextWithOptionalTimeout(ctx, o.timeout)
	defer cancel()
	goal := machinistv1.MaintenanceReady
	if request.Spec.Action == machinistv1.MaintenanceReboot {
		goal = machinistv1.MaintenanceCompleted
	}
	var printed string
	err := wait.PollUntilContextCancel(waiting, pollInterval, true, func(ctx context.Context) (bool, error) {
		err := o.refresh(ctx, request)
		line := progressOf(request)
		switch {
		case errors.Is(err, errDeleted), apierrors.IsForbidden(err):
			return false, err
		case ctx.Err() != nil:
			return false, ctx.Err()
		case err != nil:
			line = "Cannot read the request, and will try again: " + err.Error()
		case request.Status.Phase == goal:
			return true, nil
		}
		if line != printed {
			printed = line
			o.progress.Linef("%s", line)
		}
		return false, nil
	})
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("interrupted while waiting for node %s", o.node)
	case waiting.Err() != nil:
		return fmt.Errorf("gave up on node %s after %s. %s", o.node, o.timeout, command.Escape(progressOf(request)))
	default:
		return fmt.Errorf("waiting for node %s: %w", o.node, err)
	}
}

// refresh reads a request again, and leaves it as it was on an error.
func (o *options) refresh(ctx context.Context, request *machinistv1.NodeMaintenance) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var now machinistv1.NodeMaintenance
	err := o.client.Get(ctx, client.ObjectKeyFromObject(request), &now)
	if apierrors.IsNotFound(err) || (err == nil && (now.UID != request.UID || now.DeletionTimestamp != nil)) {
		return errDeleted
	}
	if err == nil {
		*request = now
	}
	return err
}

func progressOf(request *machinistv1.NodeMaintenance) string {
	if request.Status.Phase == "" {
		return "Waiting for Machinist's manager to answer."
	}
	for _, kind := range []string{machinistv1.MaintenanceConditionReady, machinistv1.MaintenanceConditionCompleted} {
		if c := meta.FindStatusCondition(request.Status.Conditions, kind); c != nil && c.Message != "" && !meta.IsStatusConditionTrue(request.Status.Conditions, kind) {
			return fmt.Sprintf("%s: %s", request.Status.Phase, c.Message)
		}
	}
	return string(request.Status.Phase)
}
