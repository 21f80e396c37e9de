package update

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host/boot"
)

// finishStaging is the staging directory of finish. With no journal to name it, it
// has to be known to whoever comes after a crash.
const finishStaging = change.TempPrefix + "grub"

// grubTrial says that GRUB has a trial boot set up, which the commit takes down.
type grubTrial struct {
	// Good are our arguments in the usual menu and in the drop-in.
	Good boot.Arguments `json:"good,omitempty"`
}

// lastGood returns those of our arguments that a boot gets unless it is a trial's.
func (r kernelArgumentsRecord) lastGood() boot.Arguments {
	if r.Trial != nil {
		return r.Trial.Good
	}
	return r.Wanted
}

// tries reports whether only a trial boot gets the wanted arguments.
func (r kernelArgumentsRecord) tries() bool { return !slices.Equal(r.lastGood(), r.Wanted) }

// needsTrialBoot reports whether a guarded update is to arguments that nothing has proved.
func needsTrialBoot(in planInput, wanted boot.Arguments, now grubView) bool {
	had := in.records.KernelArguments
	adopted := len(had.claimed()) == 0 && had.Trial == nil && now.running.Honours(wanted)
	return in.RollbackSettings != nil && !in.Offline && !adopted && !slices.Equal(had.lastGood(), wanted)
}

// obstacleToTrialBoot says why this host cannot have a trial boot, or returns "".
func (k kernelArguments) obstacleToTrialBoot(ctx context.Context, now grubView, out *change.Plan) (string, error) {
	mark, err := boot.ReadMark(k.host)
	if err != nil {
		return "", err
	}
	// Whoever arms the mark owes a reboot, so that has come and gone.
	if mark == boot.Armed && boot.HasHook(now.menu) && !out.NeedsReboot() {
		return "the host has booted past the trial menu", nil
	}
	storage, err := boot.UnwritableStorage(ctx, k.host)
	if err != nil {
		return "", change.RefuseHost(kernelArgumentsField, "GRUB cannot tell what %s is stored on: %v", boot.Menu, err)
	} else if storage != "" {
		return "GRUB cannot write to " + storage, nil
	}
	return "", nil
}

func (k kernelArguments) planTrialBoot(in planInput, wanted boot.Arguments, now grubView, out *change.Plan) (step, error) {
	had := in.records.KernelArguments
	record := had.next(boot.GRUB, wanted, wanted, now.entry, now.running)
	record.Trial = &grubTrial{Good: had.lastGood()}
	record.Unlisted = slices.Concat(record.Unlisted, boot.TrialExtras(wanted).Without(record.Unlisted))
	s, err := k.planDropIn(in, record)
	if err != nil {
		return nil, err
	}
	out.Settings = append(out.Settings, describeArgumentChange(had.Wanted, wanted)...)
	// Any reboot needs the mark, or it would pass for a failure of the arguments.
	if slices.Equal(had.Wanted, wanted) && !out.NeedsReboot() {
		if entry, err := k.trialEntry(); err != nil || record.checkInForce(now.running, entry) == nil {
			return s, err
		}
	}
	out.Settings = append(out.Settings, "try the kernel arguments for one boot")
	out.Actions = out.Actions.With(change.Action{Type: change.Reboot})
	return s, s.planMenu(in, armMenu)
}

// planWithoutMenu lets a rollback through where /boot is not mounted, as in
// emergency mode. The usual menu has the last good arguments already, and what is
// left of the trial boot can wait for the commit.
func (k kernelArguments) planWithoutMenu(in planInput, wanted boot.Arguments, now grubView, out *change.Plan) (step, error) {
	had := in.records.KernelArguments
	if !in.onTrial || !slices.Equal(had.lastGood(), wanted) {
		return nil, change.RefuseHost(kernelArgumentsField, "this host has update-grub, but no menu: %v", now.missing)
	}
	if had.Trial == nil {
		return nil, nil
	}
	entry := slices.Concat(had.Theirs, wanted)
	record := had.next(boot.GRUB, wanted, wanted, entry, now.running)
	record.Trial = had.Trial
	out.Settings = append(out.Settings, describeArgumentChange(had.Wanted, wanted)...)
	if record.checkInForce(now.running, entry) != nil {
		out.Actions = out.Actions.With(change.Action{Type: change.Reboot})
	}
	return k.planDropIn(in, record)
}

// trialEntry returns the arguments in the trial menu, or in the usual one once an
// interrupted finish has put them there.
func (k kernelArguments) trialEntry() (boot.Arguments, error) {
	menu, err := k.host.ReadFile(change.GRUBTrialMenu)
	if errors.Is(err, fs.ErrNotExist) {
		menu, err = k.host.ReadFile(boot.Menu)
	}
	return boot.MenuArguments(menu), err
}

func (k kernelArguments) verifyTrialBoot(record kernelArgumentsRecord, running boot.Arguments) error {
	entry, err := k.trialEntry()
	if errors.Is(err, fs.ErrNotExist) {
		// In emergency mode, for one. The running kernel can still be judged.
		entry = slices.Concat(record.Theirs, record.Wanted)
	} else if err != nil {
		return err
	}
	shortfall := record.checkInForce(running, entry)
	if shortfall == nil {
		return nil
	}
	if mark, err := boot.ReadMark(k.host); err != nil {
		return err
	} else if mark == boot.Spent {
		return fmt.Errorf("%s: %w: %w", kernelArgumentsField, ErrTrialBootUsed, shortfall)
	}
	return fmt.Errorf("%s: GRUB has not taken the trial boot: %w", kernelArgumentsField, shortfall)
}

// finish makes the arguments of a trial boot those of every boot. It generates the
// menu afresh, since a kernel may have come or gone in the meantime.
func (k kernelArguments) finish(ctx context.Context, store *store, records *records) error {
	record := records.KernelArguments
	if record.Trial == nil {
		return nil
	}
	record.Trial = nil
	in := planInput{records: *records, store: store}
	s, err := k.planDropIn(in, record)
	if err != nil {
		return err
	}
	s.writer.staging = finishStaging
	if err := s.planMenu(in, generateMenu); err != nil {
		return err
	}
	if err := s.claimDirectories(records.Paths, map[string]change.Node{}, nil); err != nil {
		return err
	}
	if err := s.apply(ctx); err != nil {
		return fmt.Errorf("making the kernel arguments permanent: %w", err)
	}
	records.KernelArguments = s.record
	return errors.Join(k.host.Remove(store.temp(scratchMenu)), k.host.Remove(store.temp(installedMenu)))
}
