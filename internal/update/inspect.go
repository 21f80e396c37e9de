package update

import (
	"cmp"
	"context"
	"slices"

	"github.com/machinist-dev/machinist/internal/config/change"
)

// Findings are the ways in which a host differs from its current config.
type Findings struct {
	// Drifts are sorted by path.
	Drifts []change.Drift
	// Forced says that the host has the force file.
	Forced bool
}

// Equal reports whether two inspections found the same.
func (f Findings) Equal(other Findings) bool {
	return f.Forced == other.Forced && slices.Equal(f.Drifts, other.Drifts)
}

// Inspect compares the host with its current config. It finds nothing during a
// trial. Before it looks, it tells watch which paths matter, so that a caller
// who watches them cannot miss a change.
func (e *Engine) Inspect(ctx context.Context, watch func(paths []string)) (found Findings, err error) {
	err = e.locked(ctx, func(s *session) error {
		if s.state.Trial != nil {
			return nil
		}
		records, err := s.state.Records.followMoves(s.store)
		if err != nil {
			return err
		}
		watched := []string{change.ForceFile}
		for _, part := range e.parts {
			watched = append(watched, part.watched(s.store, records)...)
		}
		watch(watched)

		for _, part := range e.parts {
			drifts, err := part.inspect(s.store, records)
			if err != nil {
				return err
			}
			found.Drifts = append(found.Drifts, drifts...)
		}
		slices.SortFunc(found.Drifts, func(a, b change.Drift) int {
			return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Problem, b.Problem))
		})
		found.Forced, err = s.isForced()
		return err
	})
	return found, err
}
