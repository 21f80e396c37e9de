package install

import (
	"context"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// FindNamespace returns the namespace that Machinist is installed in: that of the account
// which has the manager's role. It returns Namespace if there is none, and with an error.
func FindNamespace(ctx context.Context, live client.Reader) (string, error) {
	binding := &rbacv1.ClusterRoleBinding{}
	if err := live.Get(ctx, client.ObjectKey{Name: "machinist-manager"}, binding); client.IgnoreNotFound(err) != nil {
		return Namespace, fmt.Errorf("looking for Machinist's namespace: %w", err)
	}
	for _, subject := range binding.Subjects {
		if subject.Kind == rbacv1.ServiceAccountKind {
			return subject.Namespace, nil
		}
	}
	return Namespace, nil
}
