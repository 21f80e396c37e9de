package change

import (
	"errors"
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"
)

// maxLinks is the kernel's own limit on the symlinks in one path.
const maxLinks = 40

const worldWritable, sticky = 0o002, 0o1000

// View is a file tree in which paths can be resolved.
type View interface {
	// Lstat describes a path without its digest and extended attributes. It
	// follows no symlink: whatever lies beneath one is absent.
	Lstat(name string) (Node, error)
}

// BlockedError says that a path cannot be followed beyond one of its parents.
type BlockedError struct {
	Path, Reason string
}

func (e *BlockedError) Error() string { return fmt.Sprintf("%q %s", e.Path, e.Reason) }

func isBlocked(err error) bool {
	_, blocked := errors.AsType[*BlockedError](err)
	return blocked
}

// Resolve follows every symlink in name as if the view were the root, so that
// neither an absolute target nor ".." leads out of it. The path need not exist.
//
// A symlink is followed only if no ordinary user could have put it there.
func Resolve(view View, name string) (string, error) {
	root, err := view.Lstat("/")
	if err != nil {
		return "", err
	}
	// parents holds the nodes from the root down to resolved.
	resolved, parents := "/", []Node{root}
	rest := strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		element := rest[0]
		rest = rest[1:]
		if kind := parents[len(parents)-1].Kind; kind != Directory && kind != Absent {
			return "", &BlockedError{resolved, "is not a directory"}
		}
		switch element {
		case "", ".":
			continue
		case "..":
			resolved, parents = path.Dir(resolved), parents[:max(1, len(parents)-1)]
			continue
		}
		next := path.Join(resolved, element)
		node, err := view.Lstat(next)
		if err != nil {
			return "", err
		}
		if node.Kind != Symlink {
			resolved, parents = next, append(parents, node)
			continue
		}
		if links++; links > maxLinks {
			return "", &BlockedError{next, "is part of a loop of symlinks"}
		}
		if userControlled(node, parents) {
			return "", &BlockedError{next, "is a symlink that an ordinary user controls"}
		}
		if path.IsAbs(node.Target) {
			resolved, parents = "/", parents[:1]
		}
		rest = append(strings.Split(node.Target, "/"), rest...)
	}
	return resolved, nil
}

// userControlled reports whether someone other than root, or the owner of the whole
// tree, could have made the link or moved it into place.
func userControlled(link Node, parents []Node) bool {
	foreign := func(n Node) bool { return n.UID != 0 && n.UID != parents[0].UID }
	return foreign(link) || slices.ContainsFunc(parents[1:], func(dir Node) bool {
		return foreign(dir) || dir.Mode&(worldWritable|sticky) == worldWritable
	})
}

// OpenToUsers reports whether an ordinary user could have put a file at a resolved path.
func OpenToUsers(view View, name string) (bool, error) {
	var parents []Node
	for dir := range Parents(name) {
		node, err := view.Lstat(dir)
		if err != nil {
			return false, err
		}
		parents = slices.Insert(parents, 0, node)
	}
	return userControlled(Node{}, parents) || parents[len(parents)-1].Mode&worldWritable != 0, nil
}

// Parents yields the directories above a clean, absolute path, from the nearest
// up to the root.
func Parents(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for dir := name; dir != "/" && dir != "."; {
			if dir = path.Dir(dir); !yield(dir) {
				return
			}
		}
	}
}

// within reports whether name is dir or lies beneath it.
func within(name, dir string) bool {
	return name == dir || strings.HasPrefix(name, dir+"/")
}
