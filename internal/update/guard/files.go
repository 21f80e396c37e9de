package guard

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"path"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
)

// locate resolves the parents of a path, and describes what is there.
func locate(h *host.Host, name string) (string, change.Node, error) {
	name, err := h.ResolveParents(name)
	if err != nil {
		return "", change.Node{}, err
	}
	node, err := h.Inspect(name)
	return name, node, err
}

// stage makes a node beside a resolved path, and returns its temporary name. Each
// of the guard's files has one writer, so the name need not vary.
func stage(h *host.Host, name string, node change.Node, contents io.Reader) (string, error) {
	temp := path.Join(path.Dir(name), change.TempPrefix+path.Base(name))
	if err := h.Remove(temp); err != nil {
		return temp, err
	}
	return temp, h.Create(temp, node, contents)
}

// put replaces a resolved path atomically.
func put(h *host.Host, name string, node change.Node, contents []byte) error {
	temp, err := stage(h, name, node, bytes.NewReader(contents))
	if err != nil {
		return err
	}
	return h.Rename(temp, name)
}

// writeJSON replaces a private file atomically.
func writeJSON[T clock | stampedHeartbeat](h *host.Host, name string, value T) error {
	data, encodeErr := json.Marshal(value)
	name, err := h.ResolveParents(name)
	if err := cmp.Or(encodeErr, err); err != nil {
		return err
	}
	return put(h, name, change.Node{Kind: change.File, Mode: 0o600, Digest: change.Digest(data)}, data)
}
