package update

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host/boot"
)

func (k kernelArguments) planGRUB(ctx context.Context, in planInput, wanted boot.Arguments, out *change.Plan) (step, error) {
	now, err := k.readGRUB(in)
	switch {
	case err != nil:
		return nil, err
	case now.missing != nil && !in.Offline:
		return k.planWithoutMenu(in, wanted, now, out)
	case !needsTrialBoot(in, wanted, now):
		return k.planEveryBoot(in, wanted, now, out)
	}
	obstacle, err := k.obstacleToTrialBoot(ctx, now, out)
	if err != nil {
		return nil, err
	} else if obstacle == "" {
		return k.planTrialBoot(in, wanted, now, out)
	}
	out.Settings = append(out.Settings, "set the kernel arguments with no trial boot, because "+obstacle)
	return k.planEveryBoot(in, wanted, now, out)
}

// planEveryBoot plans for the usual menu to have the arguments, in place of any trial boot.
func (k kernelArguments) planEveryBoot(in planInput, wanted boot.Arguments, now grubView, out *change.Plan) (step, error) {
	had, entry := in.records.KernelArguments, now.entry
	record := had.next(boot.GRUB, wanted, wanted, entry, now.running)
	s, err := k.planDropIn(in, record)
	if err != nil {
		return nil, err
	}
	switch {
	case !s.differs:
	case had.Trial != nil || !slices.Equal(had.Wanted, wanted):
		out.Settings = append(out.Settings, describeArgumentChange(had.Wanted, wanted)...)
	case !had.Unverified && in.IgnoreDrift != nil && in.IgnoreDrift(change.GRUBDropIn):
		return nil, nil
	default:
		out.Settings = append(out.Settings, "restore "+change.GRUBDropIn)
	}
	theirs, ours := had.split(entry)
	stale := s.differs || had.menuLags(entry, wanted)
	if had.Trial != nil && now.missing == nil {
		stale = !boot.HasHook(now.menu) || !slices.Equal(ours, wanted)
		if err := s.planMenu(in, disarmMenu); err != nil {
			return nil, err
		}
	}
	if in.Offline {
		if len(wanted)+len(ours) == 0 {
			s.record = s.record.verified()
		} else if stale {
			s.record.StaleMenu = true
			out.Deferred = append(out.Deferred, "run update-grub")
		}
		return s, nil
	}
	if stale {
		out.Settings = append(out.Settings, "run update-grub")
		entry, err = slices.Concat(theirs, wanted), s.planMenu(in, generateMenu)
	}
	if had.gainsByBoot(wanted, now.running) || record.checkInForce(now.running, entry) != nil {
		out.Actions = out.Actions.With(change.Action{Type: change.Reboot})
	}
	return s, err
}

// gainsByBoot reports whether a change of arguments takes a boot whatever the kernel
// shows. It does not if others have given the kernel the same ones, nor on the way
// back from a trial boot, which the host may have left already or never entered.
func (r kernelArgumentsRecord) gainsByBoot(wanted, running boot.Arguments) bool {
	adopted := len(r.Wanted) == 0 && running.Honours(wanted)
	return !adopted && !slices.Equal(r.Wanted, wanted) && !slices.Equal(r.lastGood(), wanted)
}

// menuLags reports whether a menu may not be what a drop-in with wanted would give.
func (r kernelArgumentsRecord) menuLags(entry, wanted boot.Arguments) bool {
	return r.StaleMenu || len(entry.Missing(wanted)) > 0 || (len(r.Wanted) > 0 && !slices.Equal(r.Wanted, wanted))
}

// grubView is what a host boots and runs with.
type grubView struct {
	menu []byte
	// missing says why there is no menu.
	missing error
	// entry are the arguments in the menu. running is empty on an offline root.
	entry, running boot.Arguments
}

func (k kernelArguments) readGRUB(in planInput) (grubView, error) {
	menu, err := k.host.ReadFile(boot.Menu)
	if _, blocked := errors.AsType[*change.BlockedError](err); err != nil && !blocked && !errors.Is(err, fs.ErrNotExist) {
		return grubView{}, err
	}
	view := grubView{menu: menu, missing: err, entry: boot.MenuArguments(menu)}
	if in.Offline {
		return view, nil
	}
	view.running, err = boot.Running(k.host)
	return view, err
}

// planDropIn returns the step that makes the drop-in hold what a record has added.
func (k kernelArguments) planDropIn(in planInput, record kernelArgumentsRecord) (*grubStep, error) {
	dir, err := change.Resolve(k.host, path.Dir(change.GRUBDropIn)+"/")
	if blocked, ok := errors.AsType[*change.BlockedError](err); ok {
		return nil, change.RefuseHost(kernelArgumentsField, "%v", blocked)
	} else if err != nil {
		return nil, err
	}
	s := &grubStep{
		record: record, name: path.Join(dir, path.Base(change.GRUBDropIn)), wanted: dropInNode(record), managed: in.records.Paths,
		had: in.records.KernelArguments, serial: in.serial,
		afterTrial: in.records.KernelArguments.Trial != nil,
		writer:     writer{host: k.host, store: in.store, contents: map[string][]byte{}, staging: change.TempPrefix + rand.Text()},
	}
	s.record.Directories = in.records.KernelArguments.Directories
	if s.wanted.Kind == change.File {
		s.record.DropIn, s.writer.contents[s.wanted.Digest] = s.name, record.dropInContents()
	}
	now, err := k.host.Inspect(s.name)
	if s.differs = !now.Matches(s.wanted); err != nil || !s.differs {
		return s, err
	}
	if now.Kind == change.Directory || now.Kind == change.Special {
		return nil, change.RefuseHost(kernelArgumentsField, "%s is not a file", s.name)
	}
	if err := k.host.CheckChange(change.Change{Path: s.name, From: now, To: s.wanted}); err != nil {
		return nil, change.RefuseHost(kernelArgumentsField, "%s cannot be changed: %v", s.name, err)
	}
	if !in.Offline {
		if s.selinux, err = k.host.SELinux(); err != nil {
			return nil, change.RefuseHost("SELinux", "files cannot be labelled: %v", err)
		}
	}
	return s, nil
}

// dropInContents returns nil if there is to be no drop-in.
func (r kernelArgumentsRecord) dropInContents() []byte {
	switch {
	case r.tries():
		return boot.TrialDropIn(r.Trial.Good)
	case len(r.Added) > 0:
		return boot.DropIn(r.Added)
	default:
		return nil
	}
}

func dropInNode(record kernelArgumentsRecord) change.Node {
	contents := record.dropInContents()
	if contents == nil {
		return change.Node{}
	}
	return change.Node{Kind: change.File, Mode: 0o644, Digest: change.Digest(contents)}
}

func (kernelArguments) watched(records records) []string {
	if name := records.KernelArguments.DropIn; name != "" {
		return []string{name}
	}
	return nil
}

func (k kernelArguments) inspect(records records) ([]change.Drift, error) {
	record := records.KernelArguments
	if record.DropIn == "" {
		return nil, nil
	}
	now, err := k.host.Inspect(record.DropIn)
	if wanted := dropInNode(record); err == nil && !now.Matches(wanted) {
		return []change.Drift{{Path: change.GRUBDropIn, Problem: now.Mismatch(wanted)}}, nil
	}
	return nil, err
}
