package guard

import (
	"bytes"
	"io"
	"path"

	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/internal/plan"
)

// locate resolves the parents of a path, and describes what is there.
func locate(h *host.Host, name string) (string, plan.Node, error) {
	dir, err := plan.Resolve(h, path.Dir(name)+"/")
	if err != nil {
		return "", plan.Node{}, err
	}
	name = path.Join(dir, path.Base(name))
	node, err := h.Inspect(name)
	return name, node, err
}

// stage makes a node beside a resolved path, and returns its temporary name. Each
// of the guard's files has one writer, so the name need not vary.
func stage(h *host.Host, name string, node plan.Node, contents io.Reader) (string, error) {
	temp := path.Join(path.Dir(name), plan.TempPrefix+path.Base(name))
	if err := h.Remove(temp); err != nil {
		return temp, err
	}
	return temp, h.Create(temp, node, contents)
}

// put replaces a private file atomically.
func put(h *host.Host, name string, contents []byte) error {
	name, _, err := locate(h, name)
	if err != nil {
		return err
	}
	temp, err := stage(h, name, plan.Node{Kind: plan.File, Mode: 0o600, Digest: plan.Digest(contents)}, bytes.NewReader(contents))
	if err != nil {
		return err
	}
	return h.Rename(temp, name)
}
