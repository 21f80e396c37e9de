package apply

import (
	"context"

	"github.com/machinist-dev/machinist/internal/plan"
)

// createStore gives a new host its state directory, which is also its lock,
// unless the target is bound to be turned down.
func (e *Engine) createStore(ctx context.Context, target Target, prepared plan.Plan) error {
	return e.locked(ctx, func(s *session) error {
		if s.store.exists {
			return nil
		}
		if _, err := s.beginWithin(ctx, target, prepared); err != nil {
			return err
		}
		_, err := e.host.MkdirAll(plan.StateDir, privateDir)
		return err
	})
}
