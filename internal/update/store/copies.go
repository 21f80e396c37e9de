package store

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/machinist-dev/machinist/internal/config/change"
)

// The limits on copies. Those of the latest update are kept even beyond them.
const (
	maxCopies     = 100
	maxCopyBytes  = 64 << 20
	maxPathCopies = 5
)

// DisplacedDir holds copies of the files and links that Machinist replaced or
// removed although it had not written them.
const DisplacedDir = change.StateDir + "/" + displacedDir

// Copy is the record of one file or link in DisplacedDir.
type Copy struct {
	// ID counts the host's copies.
	ID uint64 `json:"id"`
	// Serial is that of the update which made the copy.
	Serial uint64 `json:"serial"`
	// Path is where the file was.
	Path string      `json:"path"`
	Node change.Node `json:"node"`
	Size int64       `json:"size,omitempty"`
}

func (c Copy) name() string {
	const room = 200
	base := path.Base(c.Path)
	return fmt.Sprintf("%d-%s", c.ID, strings.ToValidUTF8(base[:min(len(base), room)], ""))
}

// Location returns the path of the copy.
func (c Copy) Location() string { return path.Join(DisplacedDir, c.name()) }

// Copies are sorted, oldest first.
type Copies []Copy

// Lines says for each copy where the file was and where it is kept.
func (copies Copies) Lines() []string {
	var lines []string
	for _, c := range copies {
		lines = append(lines, c.Path+" as "+c.Location())
	}
	return lines
}

func (copies Copies) last() Copy {
	if len(copies) == 0 {
		return Copy{}
	}
	return copies[len(copies)-1]
}

// Latest returns those of the last update that made any.
func (copies Copies) Latest() Copies {
	return slices.DeleteFunc(slices.Clone(copies), func(c Copy) bool { return c.Serial != copies.last().Serial })
}

// Since returns those that were made after the earlier ones.
func (copies Copies) Since(earlier Copies) Copies {
	return slices.DeleteFunc(slices.Clone(copies), func(c Copy) bool { return c.ID <= earlier.last().ID })
}

// with adds a copy, and drops older ones until the limits hold. The limit for each
// path keeps a file that is rewritten all the time from pushing all others out.
func (copies Copies) with(added Copy) Copies {
	kept, size, ofPath := Copies{added}, added.Size, map[string]int{added.Path: 1}
	for _, c := range slices.Backward(copies) {
		repeated := c.Path == added.Path && c.Node.SameContents(added.Node)
		fits := len(kept) < maxCopies && size+c.Size <= maxCopyBytes && ofPath[c.Path] < maxPathCopies
		if !repeated && (fits || c.Serial == added.Serial) {
			kept, size = append(kept, c), size+c.Size
			ofPath[c.Path]++
		}
	}
	slices.Reverse(kept)
	return kept
}

// Displace makes copies of contents that the store holds already, and adds them to
// the list. Tidy removes a copy that the saved state does not list.
func (s *Store) Displace(copies *Copies, serial uint64, displaced ...change.Displaced) error {
	for _, d := range displaced {
		c := Copy{ID: copies.last().ID + 1, Serial: serial, Path: d.Path, Node: d.Node.Attributes()}
		c.Node.Digest, c.Node.Target = d.Node.Digest, d.Node.Target
		if err := s.publishCopy(&c); err != nil {
			return fmt.Errorf("keeping a copy of %s: %w", d.Path, err)
		}
		*copies = copies.with(c)
	}
	return nil
}

func (s *Store) publishCopy(c *Copy) (err error) {
	if _, err := s.MkdirAll(s.Path(displacedDir), privateDir); err != nil {
		return err
	}
	name := path.Join(displacedDir, c.name())
	// A rename does nothing if a failed attempt has left a link to the same file.
	for _, left := range []string{s.Temp(name), s.Path(name)} {
		if err := s.Remove(left); err != nil {
			return err
		}
	}
	if c.Node.Kind == change.Symlink {
		err = s.Create(s.Temp(name), change.Node{Kind: change.Symlink, Target: c.Node.Target}, nil)
	} else if c.Size, err = s.Size(s.original(c.Node.Digest)); err == nil {
		err = s.Link(s.original(c.Node.Digest), s.Temp(name))
	}
	if err != nil {
		return err
	}
	return s.Publish(name)
}

// pruneCopies removes the copies that are not listed, and their directory with the last.
func (s *Store) pruneCopies(listed Copies) error {
	dir := s.Path(displacedDir)
	if node, err := s.Lstat(dir); err != nil || node.Kind != change.Directory {
		return err
	}
	if err := s.prune(dir, func(name string) bool {
		// Whatever else is there, such as an editor's backup of a copy, is not ours to remove.
		id, _, _ := strings.Cut(name, "-")
		return strings.Trim(id, "0123456789") == "" &&
			!slices.ContainsFunc(listed, func(c Copy) bool { return strings.HasPrefix(name, c.name()) })
	}); err != nil {
		return err
	}
	if left, err := s.ReadDir(dir); err != nil || len(left) > 0 {
		return err
	}
	return s.Remove(dir)
}
