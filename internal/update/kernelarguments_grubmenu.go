package update

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/internal/host/boot"
)

// These are temporary files of the store.
const (
	// scratchMenu is where update-grub writes.
	scratchMenu = "update-grub"
	// installedMenu is a durable copy of the menu that an update puts in place.
	installedMenu = "grub.cfg"
)

// menuChange is what a step does to GRUB's menu.
type menuChange int

const (
	keepMenu menuChange = iota
	// generateMenu makes it afresh from the drop-in, with no trial boot.
	generateMenu
	// armMenu sets up a trial boot, and leaves the entries as they are.
	armMenu
	// disarmMenu takes a trial boot down, and leaves the entries as they are. It
	// runs no command, so it works offline and on a host that a config has broken.
	disarmMenu
)

// menuFiles are the resolved paths of the menu and of a trial boot's files.
type menuFiles struct{ usual, trial, mark string }

func (s *grubStep) planMenu(in planInput, c menuChange) error {
	h := s.writer.host
	menu, err := change.Resolve(h, boot.Menu)
	if err != nil {
		return err
	}
	dir, err := change.Resolve(h, path.Dir(boot.Menu))
	if err != nil {
		return err
	}
	s.menuChange = c
	s.menu = menuFiles{usual: menu, trial: path.Join(dir, path.Base(change.GRUBTrialMenu)), mark: path.Join(dir, path.Base(change.GRUBTrialMark))}
	now, err := h.Lstat(menu)
	if err != nil {
		return err
	}
	if err := h.CheckChange(change.Change{Path: menu, From: now, To: now}); err != nil {
		return change.RefuseHost(kernelArgumentsField, "%s cannot be changed: %v", menu, err)
	}
	if c == disarmMenu {
		return nil
	}
	for _, file := range in.config.Ignition.Storage.Files {
		if name := path.Clean(file.Path); name == boot.Menu || name == menu {
			return change.RefuseHost(kernelArgumentsField, "they are set by generating %s, which the config also writes", name)
		}
	}
	if err := h.Live(); err != nil {
		return change.RefuseHost(kernelArgumentsField, "this host takes no commands: %v", err)
	}
	return nil
}

func (s *grubStep) changeMenu(ctx context.Context) error {
	h, scratch := s.writer.host, s.writer.store.temp(scratchMenu)
	switch s.menuChange {
	case generateMenu:
		menu, err := s.checked(boot.GenerateMenu(ctx, h, scratch))
		if err != nil {
			return err
		}
		return s.settle(menu)
	case armMenu:
		trial, err := s.checked(boot.GenerateTrialMenu(ctx, h, s.record.Wanted, scratch))
		if err != nil {
			return err
		}
		return s.arm(trial)
	case disarmMenu:
		menu, err := h.ReadFile(s.menu.usual)
		if err != nil {
			return err
		}
		return s.settle(boot.WithoutHook(menu))
	default:
		return nil
	}
}

// checked passes on a generated menu if it has the wanted arguments.
func (s *grubStep) checked(menu []byte, err error) ([]byte, error) {
	if missing := boot.MenuArguments(menu).Missing(s.record.Wanted); err == nil && len(missing) > 0 {
		err = fmt.Errorf("%s: update-grub leaves %q out of its first entry; something overrides %s",
			kernelArgumentsField, missing[:1], change.GRUBDropIn)
	}
	return menu, err
}

// arm writes the hook last, so that it never leads to an earlier trial's menu.
func (s *grubStep) arm(trial []byte) error {
	files := map[string][]byte{s.menu.trial: trial, s.menu.mark: boot.Armed.Block()}
	if err := writeLikeMenu(s.writer, s.menu.usual, files); err != nil {
		return err
	}
	menu, err := s.writer.host.ReadFile(s.menu.usual)
	if err != nil {
		return err
	}
	return s.install(boot.WithHook(menu))
}

// settle installs a menu that has no hook, and then removes a trial boot's files.
func (s *grubStep) settle(menu []byte) error {
	if err := s.install(menu); err != nil {
		return err
	}
	return writeLikeMenu(s.writer, s.menu.usual, map[string][]byte{s.menu.trial: nil, s.menu.mark: nil})
}

func (s *grubStep) install(menu []byte) error {
	if err := s.writer.store.stage(installedMenu, change.Digest(menu), bytes.NewReader(menu)); err != nil {
		return err
	}
	return replaceMenu(s.writer, s.menu.usual, menu)
}

// replaceMenu gives the menu new contents, atomically and durably.
func replaceMenu(w writer, name string, contents []byte) error {
	return writeLikeMenu(w, name, map[string][]byte{name: contents})
}

// writeLikeMenu writes files with the attributes of the menu, whose mode may be
// guarding a password, and removes those that are nil.
func writeLikeMenu(w writer, menu string, files map[string][]byte) error {
	model, err := w.host.Inspect(menu)
	if err != nil {
		return err
	}
	w.contents = map[string][]byte{}
	var changes []change.Change
	for _, name := range slices.Sorted(maps.Keys(files)) {
		c := change.Change{Path: name}
		if c.From, err = w.host.Lstat(name); err != nil {
			return err
		}
		if contents := files[name]; contents != nil {
			c.To = model
			c.To.Digest, c.To.ModTime = change.Digest(contents), time.Time{}
			w.contents[c.To.Digest] = contents
		}
		changes = append(changes, c)
	}
	if err := w.write(changes); err != nil {
		return err
	}
	return showToGRUB(w.host, menu)
}

// showToGRUB follows every change beside the menu. GRUB replays no journal, so after
// a power cut it would read the files that were there before, or their freed blocks.
func showToGRUB(h *host.Host, menu string) error { return h.SyncFileSystem(path.Dir(menu)) }
