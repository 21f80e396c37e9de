package maintenance

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/spf13/cobra"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clientretry "k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/cli/command"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

// Annotations by which these commands tell each other about a request.
const (
	// startedAnnotation says that `start` has asked, so that only `finish` releases.
	startedAnnotation = machinistv1.GroupName + "/started"
	// runnerAnnotation names the `run` that is using the request. People share
	// kubeconfigs, and one must not end another's firmware flash.
	runnerAnnotation = machinistv1.GroupName + "/runner"
)

// callTimeout bounds a call that Ctrl-C must not cut short, or that is made again.
const callTimeout = 30 * time.Second

// errand is one maintenance command at work on a node.
type errand struct {
	wish
	cmd    *cobra.Command
	client client.Client
	node   string
	// progress is standard error: standard output may be the local command's.
	progress command.Printer
}

func (e *errand) identify(ctx context.Context) error {
	if e.requester != "" {
		return nil
	}
	review := &authenticationv1.SelfSubjectReview{}
	if err := e.client.Create(ctx, review); err != nil {
		return fmt.Errorf("asking the cluster for your user name (--requester gives one instead): %w", err)
	}
	e.requester = review.Status.UserInfo.Username
	return nil
}

// checkNode catches a mistyped name, for which a request would wait for ever.
func (e *errand) checkNode(ctx context.Context) error {
	err := e.client.Get(ctx, client.ObjectKey{Name: e.node}, &corev1.Node{})
	switch {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("there is no node %q; kubectl get nodes lists them", e.node)
	case err != nil && !apierrors.IsForbidden(err): // Asking for a node takes no right to read it.
		return fmt.Errorf("reading node %s: %w", e.node, err)
	}
	return nil
}

// name is the same each time, so that asking twice makes one request.
func (e *errand) name(action machinistv1.MaintenanceAction) string {
	host, _, _ := strings.Cut(e.node, ".")
	sum := sha256.Sum256([]byte(e.node + "/" + e.requester))
	return fmt.Sprintf("%.63s-%s-%x", host, strings.ToLower(string(action)), sum[:4])
}

func (e *errand) owns(request *machinistv1.NodeMaintenance) bool {
	return request.Name == e.name(request.Spec.Action) && request.Spec.NodeName == e.node && request.Spec.Requester == e.requester
}

// requests returns the node's requests that these commands have made for the
// requester, and describes the others that are not over.
func (e *errand) requests(ctx context.Context) (own []*machinistv1.NodeMaintenance, others []string, err error) {
	var list machinistv1.NodeMaintenanceList
	if err := e.client.List(ctx, &list); err != nil {
		return nil, nil, fmt.Errorf("listing NodeMaintenances: %w", command.NotInstalled(err))
	}
	for i := range list.Items {
		switch request := &list.Items[i]; {
		case request.Spec.NodeName != e.node || request.DeletionTimestamp != nil:
		case e.owns(request):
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

// ask makes a request with those annotations, or takes up the one that is there.
func (e *errand) ask(ctx context.Context, action machinistv1.MaintenanceAction, notes map[string]string) (request *machinistv1.NodeMaintenance, created bool, err error) {
	// A write that is cut short may land all the same, and nobody would withdraw it.
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	raced := func(err error) bool {
		return apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err)
	}
	err = clientretry.OnError(clientretry.DefaultBackoff, raced, func() error {
		wanted := &machinistv1.NodeMaintenance{
			ObjectMeta: metav1.ObjectMeta{Name: e.name(action), Annotations: notes},
			Spec:       machinistv1.NodeMaintenanceSpec{NodeName: e.node, Action: action, Requester: e.requester, Reason: e.reason, HoldPool: e.holdPool},
		}
		request, created = &machinistv1.NodeMaintenance{}, false
		switch err := e.client.Get(ctx, client.ObjectKeyFromObject(wanted), request); {
		case apierrors.IsNotFound(err):
		case err != nil:
			return err
		case !e.owns(request):
			return fmt.Errorf("the name of NodeMaintenance %s is taken by someone else's request; choose another --requester", request.Name)
		case request.Status.Phase != machinistv1.MaintenanceCompleted:
			return e.takeUp(ctx, request, notes)
		default: // A reboot that is over does not answer a new wish.
			if err := e.release(ctx, request); err != nil {
				return err
			}
		}
		request, created = wanted, true
		return e.client.Create(ctx, request)
	})
	if err != nil {
		return nil, false, fmt.Errorf("asking for node %s: %w", e.node, command.NotInstalled(err))
	}
	if created {
		e.progress.Linef("Created NodeMaintenance %s.", request.Name)
	} else {
		e.progress.Linef("Going on with NodeMaintenance %s, which you made before.", request.Name)
	}
	return request, created, nil
}

func (e *errand) takeUp(ctx context.Context, request *machinistv1.NodeMaintenance, notes map[string]string) error {
	if request.DeletionTimestamp != nil {
		return fmt.Errorf("your NodeMaintenance %s is being deleted; check its finalizers", request.Name)
	}
	if err := checkIdle(request); err != nil {
		return err
	}
	if e.holdPool && !request.Spec.HoldPool {
		return errors.New("you have asked for it already, without --hold-pool. Release it first: " + e.finishLine())
	}
	before := request.DeepCopy()
	request.Spec.Reason = cmp.Or(e.reason, request.Spec.Reason)
	request.Annotations = map[string]string{}
	maps.Copy(request.Annotations, before.Annotations)
	maps.Copy(request.Annotations, notes)
	return e.client.Patch(ctx, request, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// release deletes the request that was read, and not a later one of its name.
func (e *errand) release(ctx context.Context, request *machinistv1.NodeMaintenance) error {
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	err := e.client.Delete(ctx, request, client.Preconditions{UID: &request.UID})
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("deleting NodeMaintenance %s: %w\nTo try again: kubectl delete nodemaintenance %s", request.Name, err, request.Name)
	}
	return nil
}

// keep leaves a request standing, for another command to take up or release.
func (e *errand) keep(ctx context.Context, request *machinistv1.NodeMaintenance) error {
	if request.Annotations[runnerAnnotation] == "" {
		return nil
	}
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	// With the UID in it, the patch fails on a later request of the same name.
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"annotations":{%q:null}}}`, request.UID, runnerAnnotation)
	if err := e.client.Patch(ctx, request.DeepCopy(), client.RawPatch(types.MergePatchType, patch)); err != nil {
		return fmt.Errorf("marking NodeMaintenance %s as idle: %w\nTo release the node: kubectl delete nodemaintenance %s", request.Name, err, request.Name)
	}
	return nil
}

func uninterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
}
