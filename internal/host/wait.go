package host

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
)

const (
	busyRetry    = time.Second
	busyAttempts = 300
)

// RunWhenFree is Run for a program that gives up while another holds its lock. It
// tries again, for some five minutes, while the failure has one of the busy phrases.
func (h *Host) RunWhenFree(ctx context.Context, busy []string, program string, args ...string) ([]byte, error) {
	for attempt := 1; ; attempt++ {
		output, err := h.Run(ctx, program, args...)
		if err == nil || attempt == busyAttempts ||
			!slices.ContainsFunc(busy, func(phrase string) bool { return strings.Contains(err.Error(), phrase) }) {
			return output, err
		}
		select {
		case <-ctx.Done():
			return output, errors.Join(err, ctx.Err())
		case <-time.After(busyRetry):
		}
	}
}
