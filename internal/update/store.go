package update

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
)

const (
	stateFile    = "state.json"
	journalFile  = "journal.json"
	originalsDir = "originals"
	displacedDir = "displaced"

	privateFile = 0o600
	privateDir  = 0o700
)

// store is the host's state directory.
type store struct {
	host *host.Host
	// dir is change.StateDir with its symlinks resolved.
	dir    string
	exists bool
}

func openStore(h *host.Host) (*store, error) {
	dir, err := change.Resolve(h, change.StateDir+"/")
	if err != nil {
		return nil, fmt.Errorf("finding %s: %w", change.StateDir, err)
	}
	node, err := h.Lstat(dir)
	if err != nil {
		return nil, err
	}
	if node.UID != 0 {
		// Its owner could have written a journal that makes us write anything.
		return nil, fmt.Errorf("%s must belong to root", change.StateDir)
	}
	return &store{host: h, dir: dir, exists: node.Kind == change.Directory}, nil
}

func (s *store) path(name string) string { return path.Join(s.dir, name) }

func (s *store) temp(name string) string { return s.path(change.TempPrefix + path.Base(name)) }

func (s *store) checkWritable() error {
	return s.host.CheckChange(change.Change{Path: s.temp(stateFile)})
}

// secure closes the directory to all but root, whoever made it.
func (s *store) secure() error {
	if err := s.host.SetAttributes(s.dir, change.Node{Mode: privateDir}); err != nil {
		return err
	}
	_, err := s.host.MkdirAll(s.path(originalsDir), privateDir)
	return err
}

// load returns the state, and the journal if there is one. The journal is read
// first, so that a reader with no lock finds an update in one or the other.
func (s *store) load() (state, *journal, error) {
	var (
		st state
		j  journal
	)
	found, journalErr := s.read(journalFile, &j)
	if _, err := s.read(stateFile, &st); err != nil {
		return state{}, nil, err
	}
	if !found {
		return st, nil, journalErr
	}
	return st, &j, nil
}

func (s *store) read(name string, doc document) (found bool, err error) {
	data, err := s.host.ReadFile(s.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if err := decode(data, doc); err != nil {
		return false, fmt.Errorf("%s is %w", s.path(name), err)
	}
	return true, nil
}

// stage writes a file under a temporary name, and publish then gives it its own.
func (s *store) stage(name, digest string, contents io.Reader) error {
	if err := s.host.Remove(s.temp(name)); err != nil {
		return err
	}
	return s.host.Create(s.temp(name), change.Node{Kind: change.File, Mode: privateFile, Digest: digest}, contents)
}

func (s *store) publish(name string) error { return s.host.Rename(s.temp(name), s.path(name)) }

func (s *store) stageDocument(name string, doc document) error {
	data, err := encode(doc)
	if err != nil {
		return fmt.Errorf("encoding %s: %w", name, err)
	}
	return s.stage(name, change.Digest(data), bytes.NewReader(data))
}

func (s *store) stageState(st state) error {
	st.Version = formatVersion
	return s.stageDocument(stateFile, &st)
}

func (s *store) save(st state) error {
	if err := s.stageState(st); err != nil {
		return err
	}
	return s.publish(stateFile)
}

func (s *store) saveJournal(j journal) error {
	if err := s.stageDocument(journalFile, &j); err != nil {
		return err
	}
	return s.publish(journalFile)
}

func (s *store) removeJournal() error {
	// The state that makes the journal needless must be durable first.
	if err := s.host.SyncDir(s.dir); err != nil {
		return err
	}
	return s.host.Remove(s.path(journalFile))
}

// original returns the path of the saved contents with the given digest.
func (s *store) original(digest string) string { return s.path(path.Join(originalsDir, digest)) }

// keep saves the contents of the file at name, which node describes. It does
// nothing for a node that has no contents.
func (s *store) keep(name string, node change.Node) error {
	if node.Digest == "" {
		return nil
	}
	// Inspect, not Lstat: a copy that has gone bad is made afresh.
	if saved, err := s.host.Inspect(s.original(node.Digest)); err != nil {
		return err
	} else if saved.Digest == node.Digest {
		return s.host.SyncDir(s.path(originalsDir))
	}
	file, err := s.host.OpenFile(name)
	if err != nil {
		return err
	}
	if err := errors.Join(s.stage(node.Digest, node.Digest, file), file.Close()); err != nil {
		return fmt.Errorf("saving the original of %s: %w", name, err)
	}
	return s.publish(path.Join(originalsDir, node.Digest))
}

// tidy removes temporary files, and the saved contents that the state has no use
// for. It must not run while there is a journal.
func (s *store) tidy(st state) error {
	if !s.exists {
		return nil
	}
	needed := map[string]bool{}
	for _, managed := range st.Records.Paths {
		needed[managed.Original.Digest] = true
	}
	if err := s.prune(s.path(originalsDir), func(name string) bool { return !needed[name] }); err != nil {
		return err
	}
	if err := s.pruneCopies(st.Records.Displaced); err != nil {
		return err
	}
	return s.prune(s.dir, func(name string) bool { return strings.HasPrefix(name, change.TempPrefix) })
}

func (s *store) prune(dir string, unwanted func(name string) bool) error {
	names, err := s.host.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		if unwanted(name) {
			if err := s.host.Remove(path.Join(dir, name)); err != nil {
				return err
			}
		}
	}
	return nil
}
