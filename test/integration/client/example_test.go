package client_test

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
)

// Flasher updates the firmware of nodes.
type Flasher struct {
	Client client.Client
	// Live is the manager's APIReader.
	Live     client.Reader
	Outdated func(context.Context, *corev1.Node) (bool, error)
	Flash    func(context.Context, *corev1.Node) error
}

func (f *Flasher) Setup(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).For(&corev1.Node{}).Owns(&machinistv1.NodeMaintenance{}).Complete(f)
}

func (f *Flasher) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	node := &corev1.Node{}
	if err := f.Client.Get(ctx, req.NamespacedName, node); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	outdated, err := f.Outdated(ctx, node)
	if err != nil {
		return ctrl.Result{}, err
	}
	// With a fixed name, a restarted operator finds its request again.
	request := &machinistv1.NodeMaintenance{
		ObjectMeta: metav1.ObjectMeta{Name: "firmware-" + node.Name},
		Spec: machinistv1.NodeMaintenanceSpec{
			NodeName: node.Name, Action: machinistv1.MaintenanceDrain,
			Requester: "example.com/firmware", Reason: "Flash the network card",
		},
	}
	// A cache could still show a request that has been deleted as Ready.
	reader := f.Live
	if !outdated {
		reader = f.Client
	}
	err = reader.Get(ctx, client.ObjectKeyFromObject(request), request)

	switch {
	case apierrors.IsNotFound(err) && outdated:
		if err := ctrl.SetControllerReference(node, request, f.Client.Scheme()); err != nil {
			return ctrl.Result{}, err
		}
		return ctrl.Result{}, f.Client.Create(ctx, request)
	case err != nil:
		return ctrl.Result{}, client.IgnoreNotFound(err)
	case outdated && !meta.IsStatusConditionTrue(request.Status.Conditions, machinistv1.MaintenanceConditionReady):
		return ctrl.Result{}, nil // The request's next change brings us back.
	case outdated:
		if err := f.Flash(ctx, node); err != nil {
			return ctrl.Result{}, err // The node stays ours.
		}
	}
	return ctrl.Result{}, client.IgnoreNotFound(f.Client.Delete(ctx, request))
}
