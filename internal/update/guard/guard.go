// Package guard undoes a trial that is not confirmed in time. It runs on the host
// under systemd, from a copy of the binary, and needs no kubelet, container
// runtime, network or API server.
//
// It shares the engine's lock with the daemon, so the two never act at once. Like
// the daemon it keeps its progress on the disk, and can be stopped anywhere.
package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/internal/host/systemd"
	"github.com/machinist-dev/machinist/internal/kube/message"
	"github.com/machinist-dev/machinist/internal/update"
)

const (
	// graceTicks is how long whoever holds the lock at the deadline has to let go.
	graceTicks = 10
	// retryTicks is the wait after a failure, and before a reboot is asked for again.
	retryTicks = 15
	// mountTicks outlasts the 90 s that systemd waits for a disk.
	mountTicks = 100
	// leastWriteTime is the least that writing a change may take. Packages are slow,
	// and a short confirmTimeout says nothing about them.
	leastWriteTime = 15 * time.Minute
	// activationTime bounds a restart that never ends, which then becomes a reboot.
	activationTime = 5 * time.Minute
)

// Options configure a guard.
type Options struct {
	Host *host.Host
	// Ready is called, perhaps often, once the boot or the change may go on.
	Ready func()
	// Tick is the time between two looks at the host. The default is a second.
	Tick time.Duration
	// Running returns how long the guard has run. By default that is measured on
	// the monotonic clock, which neither a jump of the date nor a suspend moves.
	Running func() time.Duration
}

type guard struct {
	Options
	engine *update.Engine
	clock  clock
	daemon listener
	// looked is the running time of the last look, and writing that for which the
	// present change has been under way.
	looked, writing time.Duration
}

func newGuard(opts Options) *guard {
	opts.Tick = cmp.Or(opts.Tick, time.Second)
	if start := time.Now(); opts.Running == nil {
		opts.Running = func() time.Duration { return time.Since(start) }
	}
	return &guard{
		Options: opts, engine: update.New(opts.Host).With(update.Options{LockTimeout: graceTicks * opts.Tick}),
		clock: readClock(opts.Host), looked: opts.Running(),
	}
}

// Run watches the open trial, and returns once there is none that it could undo.
func Run(ctx context.Context, opts Options) {
	g := newGuard(opts)
	for {
		watching, err := g.look(ctx)
		g.Ready()
		ticks := 1
		if err != nil && ctx.Err() == nil && !errors.Is(err, update.ErrConflict) {
			logr.FromContextOrDiscard(ctx).Error(err, "Will try again")
			ticks = retryTicks
		} else if !watching {
			return
		}
		if !g.wait(ctx, ticks) {
			return
		}
	}
}

func (g *guard) wait(ctx context.Context, ticks int) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(time.Duration(ticks) * g.Tick):
		return true
	}
}

func (g *guard) look(ctx context.Context) (watching bool, err error) {
	status, change, err := g.engine.Peek()
	if err != nil {
		return true, err
	}
	now := g.Running()
	passed := now - g.looked
	g.looked = now
	g.daemon.listen(g.Host, now)

	trial := status.Trial
	if watching = trial.Guarded(); watching {
		g.clock = g.clock.advance(trial.Settings, status.BootID, passed)
		if err := g.clock.save(g.Host); err != nil {
			// A full disk may be the very thing to undo.
			logr.FromContextOrDiscard(ctx).Error(err, "Counting time in memory only")
		}
	}
	if change != nil {
		g.writing += passed
		return true, g.oversee(ctx, *change)
	}
	if g.writing = 0; !watching {
		return false, nil
	}

	engine := g.engine.Expecting(status)
	switch ended := g.clock.ended(trial.Settings); {
	case ended == "" && trial.Stage != update.RollbackPending:
		return true, nil
	case !trial.LastGood:
		return true, g.takingOver(ctx, func() error { return g.rollBack(ctx, engine, status, ended) })
	case trial.Pending.NeedsDrain() && g.daemon.attends(now) && g.clock.Spent < 2*trial.Settings.Timeout:
		return true, nil // It will drain the node first, which the guard cannot.
	default:
		return true, g.takingOver(ctx, func() error { return g.activate(ctx, engine) })
	}
}

// oversee undoes a change whose process has died, or hangs.
func (g *guard) oversee(ctx context.Context, change update.Change) error {
	g.awaitMounts(ctx)
	limit := max(change.Settings.Timeout, leastWriteTime)
	if g.writing < limit {
		if err := g.engine.With(update.Options{LockTimeout: g.Tick / 10}).Recover(ctx); !errors.Is(err, update.ErrBusy) {
			return err
		}
		return nil
	}
	if err := g.endHolders(ctx); err != nil {
		return err
	}
	return g.engine.Abort(ctx, change, update.Failure{Reason: fmt.Sprintf("it was still being written after %v", limit)})
}

// takingOver ends a process that keeps the guard from acting. The next look acts.
func (g *guard) takingOver(ctx context.Context, act func() error) error {
	if err := act(); !errors.Is(err, update.ErrBusy) {
		return err
	}
	// A change that has begun meanwhile may be the mend, and has its own limit.
	if _, change, err := g.engine.Peek(); err != nil || change != nil {
		return err
	}
	return g.endHolders(ctx)
}

func (g *guard) endHolders(ctx context.Context) error {
	dir, err := change.Resolve(g.Host, change.StateDir+"/")
	if err != nil {
		return err
	}
	pids, err := g.Host.EndLockHolders(dir)
	detached, detachedErr := g.Host.EndLockHolders(host.DetachedLock)
	logr.FromContextOrDiscard(ctx).Info("Killed what held the lock past the deadline", "processes", append(pids, detached...))
	return errors.Join(err, detachedErr)
}

func (g *guard) rollBack(ctx context.Context, engine *update.Engine, status update.Status, ended string) error {
	g.awaitMounts(ctx)
	found := examine(ctx, g.Host, status)
	failure := found.failure(ctx, found.explain(ended, g.daemon.account(g.looked)))
	// A host that never finished booting has not started what the old files are for.
	failure.Reboot = found.emergency
	logr.FromContextOrDiscard(ctx).Info("Rolling back", "config", status.Trial.Target.Name, "reason", message.Plain(failure.Reason))
	return engine.RollBack(ctx, failure)
}

func (g *guard) activate(ctx context.Context, engine *update.Engine) error {
	// Services cannot start while the boot waits for the guard.
	g.Ready()
	logr.FromContextOrDiscard(ctx).Info("Putting the last good config into force")
	bounded, cancel := context.WithTimeout(ctx, activationTime)
	defer cancel()
	rebooting, err := engine.Activate(bounded)
	if rebooting {
		g.wait(ctx, retryTicks)
	}
	return err
}

// awaitMounts keeps an early guard from mistaking a mount point for the file system
// that belongs there. A mount that fails ends the wait too.
func (g *guard) awaitMounts(ctx context.Context) {
	for range mountTicks {
		if mounts, err := systemd.ShowOne(ctx, g.Host, "local-fs.target"); err != nil || !mounts.Queued || !g.wait(ctx, 1) {
			return
		}
	}
}
