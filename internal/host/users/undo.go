package users

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
)

// Undo takes a host back from any point of the Apply that a log belongs to, or of
// an earlier Undo. What others have changed since stays, and nothing that a user
// has put in a home can block the undo.
func Undo(ctx context.Context, h *host.Host, log Log, backupDir string) error {
	if len(log.Changes) == 0 {
		return nil
	}
	w := writer{Log: log, host: h, backupDir: backupDir}
	backups, err := h.ReadDir(backupDir)
	if err != nil {
		return err
	}
	// An update with no backups never got the lock, and must not wait for it again.
	if slices.ContainsFunc(backups, func(name string) bool { return strings.HasPrefix(name, w.Temp) }) {
		unlock, err := w.lock(ctx)
		if err != nil {
			return err
		}
		defer unlock()
	}
	for i := range slices.Backward(w.Changes) {
		if err := w.undo(i); err != nil && !errors.Is(err, fs.ErrExist) && !errors.Is(err, host.ErrNotTheirs) {
			return err
		}
	}
	return nil
}

func (w writer) undo(i int) error {
	c := w.Changes[i]
	if parent, err := w.host.Lstat(path.Dir(c.Path)); err != nil || parent.Kind != change.Directory {
		return err
	}
	// An earlier undo may have died before it made its work durable.
	if err := w.host.SyncDir(path.Dir(c.Path)); err != nil {
		return err
	}
	if c.isFile() {
		return w.undoFile(i, c)
	}
	now, err := w.host.Lstat(c.Path)
	if err != nil || now.Matches(c.From) || (now.Kind != c.To.Kind && now.Kind != c.From.Kind) {
		return err
	}
	return w.put(c.Path, now, c.From)
}

func (w writer) undoFile(i int, c Change) error {
	backup, err := peek(w.host, w.backup(i))
	if err != nil || backup.Kind == change.Absent {
		return err
	}
	if err := w.host.Remove(w.temp(c.Path)); err != nil {
		return err
	}
	now, err := peek(w.host, c.Path)
	switch {
	case err != nil || now.Matches(c.From):
	case now.Matches(c.To) && c.From.Kind == change.Absent:
		err = w.host.Remove(c.Path)
	case now.Matches(c.To) && backup.Matches(c.From):
		if err = w.host.Rename(w.backup(i), c.Path); errors.Is(err, unix.EXDEV) {
			err = w.replace(c.Path, now.Node, backup.Node, backup.Contents)
		}
	case now.Kind == change.File && !now.TooLarge:
		err = w.undoLines(c, now)
	}
	if err != nil {
		return err
	}
	return w.host.Remove(w.backup(i))
}

// undoLines takes a change out of a file that somebody else has changed since.
func (w writer) undoLines(c Change, now host.Snapshot) error {
	var data []byte
	if c.Database != "" {
		data = c.revertEntries(parseTable(now.Contents))
	} else {
		data = c.revertKeys(parseKeys(now.Contents))
	}
	// The file keeps its owner and mode, so nobody gets to read what they could not.
	node := change.Node{Kind: change.File, Mode: now.Mode, UID: now.UID, GID: now.GID, Xattrs: now.Xattrs, Digest: change.Digest(data)}
	if node.Digest == now.Digest || (c.Database == "" && now.Linked && now.UID != c.To.UID) {
		return nil
	}
	return w.replace(c.Path, now.Node, node, data)
}

func (c Change) revertKeys(lines keyLines) []byte {
	for _, line := range c.Added {
		lines = lines.without(strings.TrimSpace(string(line)))
	}
	for _, line := range c.Removed {
		if key := strings.TrimSpace(string(line)); !lines.has(key) {
			lines = lines.with(key)
		}
	}
	return lines.bytes()
}

func (c Change) revertEntries(t *table) []byte {
	before, after := parseTable(bytes.Join(c.Removed, []byte("\n"))), parseTable(bytes.Join(c.Added, []byte("\n")))
	for _, e := range after.entries {
		if old := before.get(e[0]); old == nil {
			t.remove(e[0])
		} else {
			c.revertFields(t, old, e)
		}
	}
	for _, e := range before.entries {
		if after.get(e[0]) == nil && t.get(e[0]) == nil {
			t.add(e)
		}
	}
	return t.bytes()
}

func (c Change) revertFields(t *table, before, after entry) {
	name := after[0]
	for field, value := range after {
		if t.get(name).field(field) == value {
			t.set(name, field, before.field(field))
		}
	}
	if c.Database == groupDB || c.Database == gshadowDB {
		for _, user := range missingFrom(before.members(), after.members()) {
			t.setMember(name, user, false)
		}
		for _, user := range missingFrom(after.members(), before.members()) {
			t.setMember(name, user, true)
		}
	}
}
