package maintenance

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	clientretry "k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/cli/command"
	"github.com/machinist-dev/machinist/internal/kube"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

// Annotations by which these commands tell each other about a request.
const (
	// startedAnnotation says that `start` uses the request, so only `finish` may delete it.
	startedAnnotation = machinistv1.GroupName + "/started"
	// runnerAnnotation names the `run` that is using the request. Two people may share a
	// user name, and one must not release the node while the other's command runs.
	runnerAnnotation = machinistv1.GroupName + "/runner"
)

// callTimeout limits a call that Ctrl-C must not cancel, or that is repeated.
const callTimeout = 30 * time.Second

// checkNode catches a mistyped name, for which a request would wait for ever.
func (o *options) checkNode(ctx context.Context) error {
	err := o.client.Get(ctx, client.ObjectKey{Name: o.node}, &corev1.Node{})
	switch {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("there is no node %q; kubectl get nodes lists them", o.node)
	case err != nil && !apierrors.IsForbidden(err): // A user may request a node without permission to read it.
		return fmt.Errorf("reading node %s: %w", o.node, err)
	}
	return nil
}

// name is the same each time, so that running a command twice creates one request.
func (o *options) name(action machinistv1.MaintenanceAction) string {
	host, _, _ := strings.Cut(o.node, ".")
	sum := sha256.Sum256([]byte(o.node + "/" + o.requester))
	return fmt.Sprintf("%.63s-%s-%x", host, strings.ToLower(string(action)), sum[:4])
}

func (o *options) owns(request *machinistv1.NodeMaintenance) bool {
	return request.Name == o.name(request.Spec.Action) && request.Spec.NodeName == o.node && request.Spec.Requester == o.requester
}

// requests returns the node's requests that these commands have made for the
// requester, and describes the other unfinished ones.
func (o *options) requests(ctx context.Context) (own []*machinistv1.NodeMaintenance, others []string, err error) {
	var list machinistv1.NodeMaintenanceList
	if err := command.List(ctx, o.client, &list); err != nil {
		return nil, nil, err
	}
	for i := range list.Items {
		switch request := &list.Items[i]; {
		case request.Spec.NodeName != o.node || request.DeletionTimestamp != nil:
		case o.owns(request):
			own = append(own, request)
		case request.Status.Phase != machinistv1.MaintenanceCompleted:
			who := fmt.Sprintf("NodeMaintenance %s of %s", request.Name, cmp.Or(request.Spec.Requester, "an unnamed requester"))
			if reason := request.Spec.Reason; reason != "" {
				who += " (" + message.Clip(reason, 200) + ")"
			}
			others = append(others, who)
		}
	}
	return own, others, nil
}

func checkIdle(request *machinistv1.NodeMaintenance) error {
	if runner := request.Annotations[runnerAnnotation]; runner != "" {
		return fmt.Errorf("node %s is in use by \"machinist maintenance run\", %s. If that has died: kubectl delete nodemaintenance %s",
			request.Spec.NodeName, command.Escape(runner), request.Name)
	}
	return nil
}

// createOrReuse creates a request with those annotations, or adds them to the existing one.
func (o *options) createOrReuse(ctx context.Context, action machinistv1.MaintenanceAction, annotations map[string]string) (request *machinistv1.NodeMaintenance, created bool, err error) {
	// A cancelled write may still succeed, and then nobody would delete the request.
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	raced := func(err error) bool {
		return apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err)
	}
	err = clientretry.OnError(clientretry.DefaultBackoff, raced, func() error {
		wanted := &machinistv1.NodeMaintenance{
			ObjectMeta: metav1.ObjectMeta{Name: o.name(action), Annotations: annotations},
			Spec:       machinistv1.NodeMaintenanceSpec{NodeName: o.node, Action: action, Requester: o.requester, Reason: o.reason, HoldPool: o.holdPool},
		}
		request, created = &machinistv1.NodeMaintenance{}, false
		switch err := o.client.Get(ctx, client.ObjectKeyFromObject(wanted), request); {
		case apierrors.IsNotFound(err):
		case err != nil:
			return err
		case !o.owns(request):
			return fmt.Errorf("the name of NodeMaintenance %s is taken by someone else's request; choose another --requester", request.Name)
		case request.Status.Phase != machinistv1.MaintenanceCompleted:
			return o.reuse(ctx, request, annotations)
		default: // A completed reboot cannot be reused.
			if err := o.release(ctx, request); err != nil {
				return err
			}
		}
		request, created = wanted, true
		return o.client.Create(ctx, request)
	})
	if err != nil {
		return nil, false, fmt.Errorf("asking for node %s: %w", o.node, command.NotInstalled(err))
	}
	if created {
		o.progress.Linef("Created NodeMaintenance %s.", request.Name)
	} else {
		o.progress.Linef("Reusing your NodeMaintenance %s.", request.Name)
	}
	return request, created, nil
}

func (o *options) reuse(ctx context.Context, request *machinistv1.NodeMaintenance, annotations map[string]string) error {
	if request.DeletionTimestamp != nil {
		return fmt.Errorf("your NodeMaintenance %s is being deleted; check its finalizers", request.Name)
	}
	if err := checkIdle(request); err != nil {
		return err
	}
	if o.holdPool && !request.Spec.HoldPool {
		return errors.New("you have asked for it already, without --hold-pool. Release it first: " + o.finishHint())
	}
	before := request.DeepCopy()
	request.Spec.Reason = cmp.Or(o.reason, request.Spec.Reason)
	request.Annotations = labels.Merge(request.Annotations, annotations)
	return kube.Patch(ctx, o.client, before, request)
}

// release deletes the request that was read, and not a later one of its name.
func (o *options) release(ctx context.Context, request *machinistv1.NodeMaintenance) error {
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	err := o.client.Delete(ctx, request, client.Preconditions{UID: &request.UID})
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("deleting NodeMaintenance %s: %w\nTo try again: kubectl delete nodemaintenance %s", request.Name, err, request.Name)
	}
	return nil
}

// markIdle keeps a request, and lets another command reuse or release it.
func (o *options) markIdle(ctx context.Context, request *machinistv1.NodeMaintenance) error {
	if request.Annotations[runnerAnnotation] == "" {
		return nil
	}
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	// With the UID in it, the patch fails on a later request of the same name.
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"annotations":{%q:null}}}`, request.UID, runnerAnnotation)
	if err := o.client.Patch(ctx, request.DeepCopy(), client.RawPatch(types.MergePatchType, patch)); err != nil {
		return fmt.Errorf("marking NodeMaintenance %s as idle: %w\nTo release the node: kubectl delete nodemaintenance %s", request.Name, err, request.Name)
	}
	return nil
}

func uninterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
}
