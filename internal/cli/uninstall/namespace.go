package uninstall

import (
	"context"
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machinist-dev/machinist/internal/kube/install"
	"github.com/machinist-dev/machinist/internal/manager/webhook"
)

// ownsNamespace is false for a namespace that the user chose, which others may live in too.
func (u Uninstaller) ownsNamespace() bool { return u.namespace == install.Namespace }

// emptyNamespace deletes the namespace, or else Machinist's objects in it.
func (u Uninstaller) emptyNamespace(ctx context.Context) error {
	if u.ownsNamespace() {
		u.Printf("Removing the namespace %s", u.namespace)
		return u.delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: u.namespace}})
	}
	u.Printf("The namespace %s stays, with all in it that is not Machinist's", u.namespace)
	if err := u.deleteAll(ctx, u.namespace,
		&corev1.Service{}, &corev1.ServiceAccount{}, &corev1.ConfigMap{}, &corev1.ResourceQuota{}, &rbacv1.RoleBinding{}, &rbacv1.Role{},
	); err != nil {
		return err
	}
	// The manager makes these two, without the label.
	if err := u.delete(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: u.namespace, Name: webhook.SecretName}}); err != nil {
		return err
	}
	return u.delete(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: u.namespace, Name: u.Lease}})
}

func (u Uninstaller) delete(ctx context.Context, object client.Object) error {
	if err := u.Client.Delete(ctx, object); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting %T %s: %w", object, object.GetName(), err)
	}
	return nil
}

// awaitNamespace lets an installation follow at once: nothing can be made in a namespace that is on its way out.
func (u Uninstaller) awaitNamespace(ctx context.Context) error {
	if !u.ownsNamespace() {
		return nil
	}
	return u.await(ctx, func(ctx context.Context) ([]string, error) {
		if err := u.Client.Get(ctx, client.ObjectKey{Name: u.namespace}, &corev1.Namespace{}); err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		return []string{"namespace " + u.namespace}, nil
	})
}
