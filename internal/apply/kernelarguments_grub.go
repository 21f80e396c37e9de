package apply

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/machinist-dev/machinist/internal/host/boot"
	"github.com/machinist-dev/machinist/internal/plan"
)

func (k kernelArguments) planGRUB(in planInput, wanted boot.Arguments, out *plan.Plan) (step, error) {
	had := in.records.KernelArguments
	entry, running, err := k.readGRUB(in)
	if err != nil {
		return nil, err
	}
	record := had.next(boot.GRUB, wanted, wanted, entry, running)
	s, err := k.planDropIn(in, record)
	if err != nil {
		return nil, err
	}
	changed := !slices.Equal(had.Wanted, wanted)
	switch {
	case !s.differs:
	case changed:
		out.Settings = append(out.Settings, describeArgumentChange(had.Wanted, wanted)...)
	case !had.Unverified && in.Leaves != nil && in.Leaves(plan.GRUBDropIn):
		return nil, nil
	default:
		out.Settings = append(out.Settings, "restore "+plan.GRUBDropIn)
	}
	theirs, ours := had.split(entry)
	stale := s.differs || had.menuLags(entry, wanted)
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
		entry, err = slices.Concat(theirs, wanted), s.planMenu(in)
	}
	// A kernel that others have given the same arguments gains nothing by a boot.
	adopted := len(had.Wanted) == 0 && running.Honours(wanted)
	if (changed && !adopted) || record.checkInForce(running, entry) != nil {
		out.Actions = out.Actions.With(plan.Action{Type: plan.Reboot})
	}
	return s, err
}

// menuLags reports whether a menu may not be what a drop-in with wanted would give.
func (r kernelArgumentsRecord) menuLags(entry, wanted boot.Arguments) bool {
	return r.StaleMenu || len(entry.Missing(wanted)) > 0 || (len(r.Wanted) > 0 && !slices.Equal(r.Wanted, wanted))
}

// readGRUB returns the arguments in the menu and those of the running kernel. An
// offline root need have neither.
func (k kernelArguments) readGRUB(in planInput) (entry, running boot.Arguments, err error) {
	menu, err := k.host.ReadFile(boot.Menu)
	_, blocked := errors.AsType[*plan.BlockedError](err)
	switch missing := blocked || errors.Is(err, fs.ErrNotExist); {
	case err != nil && !missing:
		return nil, nil, err
	case in.Offline:
		return boot.MenuArguments(menu), nil, nil
	case missing:
		return nil, nil, plan.RefuseHost(kernelArgumentsField, "this host has update-grub, but no menu: %v", err)
	}
	running, err = boot.Running(k.host)
	return boot.MenuArguments(menu), running, err
}

// planDropIn returns the step that makes the drop-in hold what a record has added.
func (k kernelArguments) planDropIn(in planInput, record kernelArgumentsRecord) (*grubStep, error) {
	dir, err := plan.Resolve(k.host, path.Dir(plan.GRUBDropIn)+"/")
	if blocked, ok := errors.AsType[*plan.BlockedError](err); ok {
		return nil, plan.RefuseHost(kernelArgumentsField, "%v", blocked)
	} else if err != nil {
		return nil, err
	}
	s := &grubStep{
		record: record, name: path.Join(dir, path.Base(plan.GRUBDropIn)), wanted: dropInNode(record.Added), managed: in.records.Paths,
		writer: writer{host: k.host, store: in.store, contents: map[string][]byte{}, staging: plan.TempPrefix + rand.Text()},
	}
	s.record.Directories = in.records.KernelArguments.Directories
	if len(record.Added) > 0 {
		s.record.DropIn, s.writer.contents[s.wanted.Digest] = s.name, boot.DropIn(record.Added)
	}
	now, err := k.host.Inspect(s.name)
	if s.differs = !now.Matches(s.wanted); err != nil || !s.differs {
		return s, err
	}
	if now.Kind == plan.Directory || now.Kind == plan.Special {
		return nil, plan.RefuseHost(kernelArgumentsField, "%s is not a file", s.name)
	}
	if err := k.host.CheckChange(plan.Change{Path: s.name, From: now, To: s.wanted}); err != nil {
		return nil, plan.RefuseHost(kernelArgumentsField, "%s cannot be changed: %v", s.name, err)
	}
	if !in.Offline {
		if s.selinux, err = k.host.SELinux(); err != nil {
			return nil, plan.RefuseHost("SELinux", "files cannot be labelled: %v", err)
		}
	}
	return s, nil
}

func dropInNode(args boot.Arguments) plan.Node {
	if len(args) == 0 {
		return plan.Node{}
	}
	return plan.Node{Kind: plan.File, Mode: 0o644, Digest: plan.Digest(boot.DropIn(args))}
}

func (s *grubStep) planMenu(in planInput) (err error) {
	h := s.writer.host
	if s.menu, err = plan.Resolve(h, boot.Menu); err != nil {
		return err
	}
	for _, file := range in.config.Ignition.Storage.Files {
		if name := path.Clean(file.Path); name == boot.Menu || name == s.menu {
			return plan.RefuseHost(kernelArgumentsField, "they are set by generating %s, which the config also writes", name)
		}
	}
	if err := h.Live(); err != nil {
		return plan.RefuseHost(kernelArgumentsField, "this host takes no commands: %v", err)
	}
	now, err := h.Lstat(s.menu)
	if err != nil {
		return err
	}
	if err := h.CheckChange(plan.Change{Path: s.menu, From: now, To: now}); err != nil {
		return plan.RefuseHost(kernelArgumentsField, "%s cannot be changed: %v", s.menu, err)
	}
	return nil
}

func (kernelArguments) watched(records records) []string {
	if name := records.KernelArguments.DropIn; name != "" {
		return []string{name}
	}
	return nil
}

func (k kernelArguments) inspect(records records) ([]plan.Drift, error) {
	record := records.KernelArguments
	if record.DropIn == "" {
		return nil, nil
	}
	now, err := k.host.Inspect(record.DropIn)
	if wanted := dropInNode(record.Added); err == nil && !now.Matches(wanted) {
		return []plan.Drift{{Path: plan.GRUBDropIn, Problem: now.Mismatch(wanted)}}, nil
	}
	return nil, err
}
