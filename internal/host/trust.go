package host

import (
	"context"
	"errors"
	"io/fs"
)

// RefreshTrust rebuilds the host's store of certificate authorities from its
// anchors. A host with neither family's program has no store to rebuild.
func (h *Host) RefreshTrust(ctx context.Context) error {
	for _, command := range [][]string{
		// Without --fresh, the links to a removed or replaced certificate stay.
		{"update-ca-certificates", "--fresh"},
		{"update-ca-trust", "extract"},
	} {
		if _, err := h.LookPath(command[0]); errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		if _, err := h.Run(ctx, command[0], command[1:]...); err != nil {
			return err
		}
	}
	return nil
}
