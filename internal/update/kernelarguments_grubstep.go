package update

import (
	"context"
	"maps"
	"path"
	"slices"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host/boot"
)

// grubLog is the undo log of the drop-in, its directories, the menu and a trial boot's files.
type grubLog struct {
	Files pathsLog `json:"files,omitzero"`
	// MenuPath is set if the menu, which was Menu, is changed.
	MenuPath string      `json:"menuPath,omitempty"`
	Menu     change.Node `json:"menu,omitzero"`
	// Regenerate says that the old menu is known to be of no use.
	Regenerate bool `json:"regenerate,omitempty"`
}

// grubStep writes or removes the drop-in, and changes the menu to go with it.
type grubStep struct {
	// record takes the place of had, in the update with that serial.
	record, had kernelArgumentsRecord
	serial      uint64
	// name is the drop-in, and differs says that it is not as wanted.
	name    string
	wanted  change.Node
	differs bool
	// menu is zero if menuChange is keepMenu.
	menu       menuFiles
	menuChange menuChange
	// afterTrial says that the step follows a trial boot, and perhaps an interrupted finish.
	afterTrial bool
	// needless are our directories that neither the drop-in nor the config has a use for.
	needless []string
	// managed are the paths of the config that is being replaced.
	managed map[string]change.Managed
	writer  writer
	selinux bool
}

func (s *grubStep) prepare(_ context.Context, next *records, log *undoLog) (err error) {
	undo := grubLog{Files: pathsLog{Staging: s.writer.staging, Before: map[string]change.Node{}}, MenuPath: s.menu.usual}
	if s.differs {
		if undo.Files.Before[s.name], err = s.save(s.name); err != nil {
			return err
		}
		if err := s.keepEdits(next, undo.Files.Before[s.name]); err != nil {
			return err
		}
	}
	if s.menuChange != keepMenu {
		if undo.Menu, err = s.save(s.menu.usual); err != nil {
			return err
		}
		for _, name := range []string{s.menu.trial, s.menu.mark} {
			if undo.Files.Before[name], err = s.save(name); err != nil {
				return err
			}
		}
	}
	if err := s.claimDirectories(next.Paths, undo.Files.Before, log.Paths.Before); err != nil {
		return err
	}
	next.KernelArguments, log.KernelArguments.GRUB = s.record, undo
	return nil
}

// keepEdits keeps a copy of a drop-in that somebody else has written.
func (s *grubStep) keepEdits(next *records, now change.Node) error {
	// An interrupted commit may have given the drop-in its final form already.
	final := s.had
	final.Trial = nil
	if !now.LostUnlessAmong(s.wanted, dropInNode(s.had), dropInNode(final)) {
		return nil
	}
	return s.writer.store.displace(next, s.serial, change.Displaced{Path: s.name, Node: now})
}

func (s *grubStep) save(name string) (change.Node, error) {
	node, err := s.writer.host.Inspect(name)
	if err != nil {
		return change.Node{}, err
	}
	return node, s.writer.store.keep(name, node)
}

// claimDirectories works out which of the drop-in's parents are Machinist's to
// remove. The config's own files may share them, and whichever part is the last to
// leave has to take them along.
func (s *grubStep) claimDirectories(managed map[string]change.Managed, before, changing map[string]change.Node) error {
	claimed := s.record.Directories
	s.record.Directories = nil
	inUse, leaving := s.wanted.Kind == change.File, s.name
	for dir := range change.Parents(s.name) {
		now, err := s.writer.host.Inspect(dir)
		if err != nil {
			return err
		}
		_, shared := managed[dir]
		was, wasShared := s.managed[dir]
		made := now.Kind == change.Absent || (wasShared && was.Original.Kind == change.Absent)
		if !slices.Contains(claimed, dir) && (!made || s.wanted.Kind == change.Absent) {
			return nil
		}
		before[dir] = now
		if !inUse {
			if inUse, err = s.staysFilled(dir, leaving, managed, changing); err != nil {
				return err
			}
		}
		if inUse = inUse || shared; inUse {
			s.record.Directories = append(s.record.Directories, dir)
		} else {
			s.needless, leaving = append(s.needless, dir), dir
		}
	}
	return nil
}

// staysFilled reports whether a directory will hold anything once the config's
// paths are written and one more entry has left.
func (s *grubStep) staysFilled(dir, leaving string, managed map[string]change.Managed, changing map[string]change.Node) (bool, error) {
	for name := range managed {
		if path.Dir(name) == dir {
			return true, nil
		}
	}
	names, err := s.writer.host.ReadDir(dir)
	return slices.ContainsFunc(names, func(base string) bool {
		_, released := changing[path.Join(dir, base)]
		return path.Join(dir, base) != leaving && !released && base != finishStaging
	}), err
}

func (s *grubStep) apply(ctx context.Context) error {
	if err := s.sweepAfterFinish(); err != nil {
		return err
	}
	changes, err := s.changes()
	if err != nil {
		return err
	}
	for i, change := range changes {
		if s.selinux {
			if changes[i].To, err = s.writer.host.Label(ctx, change.Path, change.To); err != nil {
				return err
			}
		}
	}
	if err := s.writer.write(changes); err != nil {
		return err
	}
	return s.changeMenu(ctx)
}

// sweepAfterFinish removes what an interrupted finish has staged.
func (s *grubStep) sweepAfterFinish() error {
	if !s.afterTrial {
		return nil
	}
	names := []string{s.name}
	if s.menuChange != keepMenu {
		names = append(names, s.menu.usual)
	}
	return writer{host: s.writer.host, store: s.writer.store, staging: finishStaging}.sweep(names)
}

// changes looks at the disk afresh, since the config's paths have just been written.
func (s *grubStep) changes() ([]change.Change, error) {
	wanted := map[string]change.Node{}
	if s.differs {
		wanted[s.name] = s.wanted
	}
	for _, dir := range s.needless {
		wanted[dir] = change.Node{}
	}
	if s.wanted.Kind == change.File {
		for _, dir := range s.record.Directories {
			wanted[dir] = change.Node{Kind: change.Directory, Mode: 0o755}
		}
	}
	var changes []change.Change
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		now, err := s.writer.host.Lstat(name)
		if err != nil {
			return nil, err
		}
		if name == s.name || now.Kind != wanted[name].Kind {
			changes = append(changes, change.Change{Path: name, From: now, To: wanted[name]})
		}
	}
	return changes, nil
}

func (k kernelArguments) undoGRUB(ctx context.Context, store *store, log grubLog) error {
	files := paths(k)
	if err := files.undo(ctx, store, undoLog{Paths: log.Files}); err != nil || log.MenuPath == "" {
		return err
	}
	if regenerate, err := log.needsNewMenu(store); err != nil {
		return err
	} else if !regenerate {
		// This needs no command, so it works where update-grub is what failed.
		menu := pathsLog{Staging: log.Files.Staging, Before: map[string]change.Node{log.MenuPath: log.Menu}}
		if err := files.undo(ctx, store, undoLog{Paths: menu}); err != nil {
			return err
		}
		return showToGRUB(k.host, log.MenuPath)
	}
	w := writer{host: k.host, store: store, staging: log.Files.Staging}
	if err := w.sweep([]string{log.MenuPath}); err != nil {
		return err
	}
	menu, err := boot.GenerateMenu(ctx, k.host, store.temp(scratchMenu))
	if err != nil {
		return err
	}
	return replaceMenu(w, log.MenuPath, menu)
}

// needsNewMenu reports whether somebody else has generated the menu since. The
// old one may then name a kernel that is gone.
func (l grubLog) needsNewMenu(store *store) (bool, error) {
	if l.MenuPath == "" || l.Regenerate {
		return l.Regenerate, nil
	}
	now, err := store.host.Inspect(l.MenuPath)
	if err != nil {
		return false, err
	}
	installed, err := store.host.Inspect(store.temp(installedMenu))
	return now.Kind == change.File && now.Digest != l.Menu.Digest && now.Digest != installed.Digest, err
}
