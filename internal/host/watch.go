package host

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"

	"github.com/machinist-dev/machinist/internal/config/change"
)

// Watcher tells when something may have happened to any of a set of paths.
//
// It watches their directories and all above those, and not the files: an editor
// replaces a file, and a directory can be renamed away or not exist yet.
type Watcher struct {
	root     string
	notifier *fsnotify.Watcher
	done     chan struct{}

	mu sync.Mutex
	// matters holds the paths and their parents, as this process sees them.
	matters map[string]bool
}

// NewWatcher returns a watcher of no paths, which calls changed from its own goroutine.
func (h *Host) NewWatcher(changed func()) (*Watcher, error) {
	notifier, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, fmt.Errorf("starting to watch files: %w", err)
	}
	w := &Watcher{root: h.root, notifier: notifier, done: make(chan struct{})}
	go w.forward(changed)
	return w, nil
}

func (w *Watcher) forward(changed func()) {
	defer close(w.done)
	for {
		select {
		case event, open := <-w.notifier.Events:
			if !open {
				return
			}
			w.mu.Lock()
			matters := w.matters[filepath.Clean(event.Name)]
			w.mu.Unlock()
			if matters {
				changed()
			}
		case _, open := <-w.notifier.Errors:
			if !open {
				return
			}
			changed() // Events have been lost.
		}
	}
}

// Watch replaces the set of paths. Call it again after each change, which may
// have created or replaced a directory.
func (w *Watcher) Watch(names []string) error {
	matters, dirs := map[string]bool{}, map[string]bool{w.root: true}
	for _, name := range names {
		matters[filepath.Join(w.root, name)] = true
		for parent := range change.Parents(name) {
			dir := filepath.Join(w.root, parent)
			matters[dir], dirs[dir] = true, true
		}
	}
	w.mu.Lock()
	w.matters = matters
	w.mu.Unlock()

	// A watch follows its directory when a parent is renamed, so all are set up again.
	for _, dir := range w.notifier.WatchList() {
		_ = w.notifier.Remove(dir) // It may have gone with its directory.
	}
	var errs []error
	// Parents go first, so that a directory which is made meanwhile is seen either way.
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		if err := w.notifier.Add(dir); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENOTDIR) {
			errs = append(errs, fmt.Errorf("watching %s: %w", dir, err))
		}
	}
	return errors.Join(errs...)
}

// Close ends the watching.
func (w *Watcher) Close() error {
	err := w.notifier.Close()
	<-w.done
	return err
}
