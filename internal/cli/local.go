package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/machinist-dev/machinist/internal/apply"
	"github.com/machinist-dev/machinist/internal/plan"
)

// local takes one root through an update, as the daemon does for a node.
type local struct {
	engine          *apply.Engine
	offline, dryRun bool
	out             printer
}

func (l *local) apply(ctx context.Context, target apply.Target) error {
	l.out.linef("Config: %s", target.Name)
	if l.dryRun {
		return l.preview(ctx, target)
	}
	had, err := l.engine.HasState()
	if err != nil {
		return err
	}
	committed, err := l.update(ctx, target)
	if err != nil && !had {
		// A first update that was undone leaves no state directory behind.
		_, cleanup := l.engine.Forget(context.WithoutCancel(ctx))
		return errors.Join(err, cleanup)
	}
	if committed {
		l.out.linef("Applied.")
	}
	return err
}

func (l *local) revert(ctx context.Context) error {
	had, err := l.engine.HasState()
	switch {
	case err != nil:
		return err
	case !had:
		l.out.linef("Nothing to revert: there is no %s.", plan.StateDir)
		if !l.dryRun {
			// A revert that was killed may have left the parents of that directory.
			_, err = l.engine.Forget(ctx)
		}
		return err
	case l.dryRun:
		return l.preview(ctx, apply.Target{})
	}
	if committed, err := l.update(ctx, apply.Target{}); !committed {
		return err
	}
	keptFor, err := l.engine.Forget(ctx)
	if err != nil {
		return fmt.Errorf("removing %s: %w", plan.StateDir, err)
	}
	if len(keptFor) > 0 {
		l.out.linef("Reverted. %s stays, for %s.", plan.StateDir, strings.Join(keptFor, " and "))
	} else {
		l.out.linef("Reverted, and removed Machinist's state.")
	}
	return nil
}

func (l *local) preview(ctx context.Context, target apply.Target) error {
	p, err := l.engine.Preview(ctx, target)
	if errors.Is(err, apply.ErrInterrupted) {
		return fmt.Errorf("%w, which a dry run cannot do; apply or revert with no --dry-run does it", err)
	} else if err != nil {
		return err
	}
	l.out.changes("Would change:", p)
	if l.offline {
		l.out.list("Would still be needed:", remaining(p))
	} else {
		l.out.list("Would then:", actions(p))
	}
	l.out.linef("Dry run: nothing was written.")
	return nil
}

// update goes as far as it can without a reboot. A later call does the rest.
func (l *local) update(ctx context.Context, target apply.Target) (committed bool, err error) {
	status, err := l.engine.Status(ctx)
	if err != nil {
		return false, err
	}
	// To plan again would reboot at every run, if each boot edits a managed file.
	if !l.offline && status.Trial != nil && status.Trial.Target.Name == target.Name {
		if err := l.engine.Commit(ctx); err == nil {
			return true, nil
		} else if !errors.Is(err, apply.ErrOwed) {
			return false, fmt.Errorf("the update stays open; run the command again once this is mended, or apply another config: %w", err)
		}
	}
	p, err := l.engine.Plan(ctx, target)
	if err != nil {
		return false, err
	}
	// A run with nothing to do writes nothing, and keeps the pool that a daemon has recorded.
	if !p.Empty() || len(p.Deferred)+len(p.Released) > 0 || status.Trial != nil || status.Current.Name != target.Name || target.Name == "" {
		if err := l.engine.Download(ctx, target); err != nil {
			return false, err
		}
		if err := l.engine.Apply(ctx, target, p); err != nil {
			return false, err
		}
	}
	l.out.changes("Changed:", p)
	if l.offline {
		l.out.list("Still needed:", remaining(p))
		return true, nil
	}
	return l.activate(ctx, p)
}

func (l *local) activate(ctx context.Context, p plan.Plan) (committed bool, err error) {
	// This comes first, because a reboot may end the process at once.
	l.out.list("Carrying out:", actions(p))
	if p.NeedsReboot() {
		l.out.linef("Asking for a reboot. The update stays open in %s: after the reboot, run this command again to commit it, or leave that to the daemon.", plan.StateDir)
	}
	rebooting, err := l.engine.Activate(ctx)
	if err == nil && !rebooting {
		err = l.engine.Commit(ctx)
	}
	if err != nil {
		return false, fmt.Errorf("the change is on the disk, and not in force; run the command again once this is mended: %w", err)
	}
	return !rebooting, nil
}

// actions leaves out the drain, which is a cluster's to do.
func actions(p plan.Plan) []string {
	var lines []string
	for _, action := range p.Actions {
		if action.Type != plan.Drain {
			lines = append(lines, action.String())
		}
	}
	// Two types of action read "restart".
	return slices.Compact(lines)
}

// remaining lists what an offline update leaves undone.
func remaining(p plan.Plan) []string { return slices.Concat(p.Deferred, actions(p)) }
