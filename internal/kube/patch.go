// Package kube is client plumbing that the controllers and commands share.
package kube

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Patch writes the difference between before and after. It fails with a conflict if the
// object has changed since before was read. On success, after is the stored object.
func Patch(ctx context.Context, c client.Writer, before, after client.Object) error {
	return c.Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}
