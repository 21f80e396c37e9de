package requeue

import (
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Throttled reports whether an error says that the API server wants us to come back later.
func Throttled(err error) bool {
	_, asked := apierrors.SuggestsClientDelay(err)
	return asked
}

// Each makes a request for each item, that many at once. A failure does not stop the
// others, unless the request was throttled: then no more start, and that error is returned.
func Each[T any](items []T, atOnce int, request func(i int, item T) error) error {
	var throttled atomic.Pointer[error]
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, item := range items {
		group.Go(func() error {
			if throttled.Load() != nil {
				return nil
			}
			err := request(i, item)
			if Throttled(err) {
				throttled.Store(&err)
			}
			return err
		})
	}
	err := group.Wait()
	if last := throttled.Load(); last != nil {
		return *last
	}
	return err
}
