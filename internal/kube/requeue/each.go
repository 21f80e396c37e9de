package requeue

import (
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Throttled reports whether an error is the API server's plea to come back later.
func Throttled(err error) bool {
	_, asked := apierrors.SuggestsClientDelay(err)
	return asked
}

// Each makes a request for each item, that many at once. One's failure keeps no other
// from being made, unless it was throttled: then no more start, and that is the error.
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
	if plea := throttled.Load(); plea != nil {
		return *plea
	}
	return err
}
