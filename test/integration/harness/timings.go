package harness

import (
	"sync/atomic"
	"time"

	"github.com/machinist-dev/machinist/internal/kube/timing"
)

// Timings returns the short delays with which specs run controllers. The lease keeps
// its real length, so that a manager does not lose it on a busy machine.
func Timings() timing.Timings {
	t := timing.Default()
	t.RenderQuiet, t.NodeBatch, t.StatusBatch = 10*time.Millisecond, 40*time.Millisecond, 40*time.Millisecond
	t.DrainPoll, t.DaemonPoll, t.InstallPoll = 50*time.Millisecond, 50*time.Millisecond, 200*time.Millisecond
	t.LeaseRetry = 100 * time.Millisecond
	return t
}

// Clock is the real time plus an offset.
type Clock struct{ offset atomic.Int64 }

// Skip moves the clock forward. It wakes no controller, and timers that are running keep their length.
func (c *Clock) Skip(d time.Duration) { c.offset.Add(int64(d)) }

// Now implements clock.PassiveClock.
func (c *Clock) Now() time.Time { return time.Now().Add(time.Duration(c.offset.Load())) }

// Since implements clock.PassiveClock.
func (c *Clock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }
