package update

import (
	"crypto/rand"
	"maps"
	"reflect"
	"slices"

	"github.com/machinist-dev/machinist/internal/config/change"
)

// pendingUndo is the share of an undo that takes the host's own programs. It
// refers to no saved contents, so offline updates may come and go while it waits.
type pendingUndo struct {
	Undo undoLog `json:"undo,omitzero"`
	// Spared are paths that must survive the change of packages, as managed ones must.
	Spared []string `json:"spared,omitempty"`
}

func (p pendingUndo) empty() bool { return reflect.ValueOf(p.Undo).IsZero() }

// postpone records the share of a log that needs commands, and returns the rest.
func (s *session) postpone(log undoLog) (undoLog, error) {
	var pending pendingUndo
	later := &pending.Undo
	later.OSImage, log.OSImage = log.OSImage, osImageLog{}
	later.KernelArguments.Entries, log.KernelArguments.Entries = log.KernelArguments.Entries, entriesLog{}
	later.Packages, log.Packages = log.Packages, packagesLog{Paths: log.Packages.Paths}
	later.Packages.Paths = pathsLog{}
	for name, node := range log.Packages.Paths.Before {
		if node.Kind != change.Absent && !node.AttributesOnly() {
			pending.Spared = append(pending.Spared, name)
		}
	}
	slices.Sort(pending.Spared)

	grub := &log.KernelArguments.GRUB
	if regenerate, err := grub.needsNewMenu(s.store); err != nil {
		return undoLog{}, err
	} else if regenerate {
		later.KernelArguments.GRUB = grubLog{Files: pathsLog{Staging: grub.Files.Staging}, MenuPath: grub.MenuPath, Regenerate: true}
		grub.MenuPath = ""
	}
	if pending.empty() {
		return log, nil
	}
	// No other can be waiting: an online session resumes that before it changes anything.
	s.state.Records.PendingUndo = pending
	return log, s.store.save(s.state)
}

func (s *session) canResume() bool { return !s.options.Offline && !s.state.Records.PendingUndo.empty() }

// resume turns the pending undo into a journal again. That is of no boot, because
// the host has booted from the half-made change.
func (s *session) resume() (*journal, error) {
	pending := s.state.Records.PendingUndo
	saved, err := savePaths(s.host, s.store, s.state.Records.Paths, pending.Spared)
	if err != nil {
		return nil, err
	}
	// What is absent now may be a returning package's to bring.
	maps.DeleteFunc(saved, func(_ string, node change.Node) bool { return node.Kind == change.Absent })
	j := journal{Version: formatVersion, Serial: s.state.Serial + 1, Actions: change.Actions{{Type: change.Reboot}}, Undo: pending.Undo}
	j.Undo.Packages.Paths = pathsLog{Staging: change.TempPrefix + rand.Text(), Before: saved}
	if err := s.store.saveJournal(j); err != nil {
		return nil, err
	}
	s.state.Records.PendingUndo = pendingUndo{}
	return &j, s.store.save(s.state)
}
