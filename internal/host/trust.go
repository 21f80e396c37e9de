package host

import "context"

// RefreshTrust rebuilds the host's store of certificate authorities from its
// anchors. A host with neither Debian's nor Red Hat's program has no store to rebuild.
func (h *Host) RefreshTrust(ctx context.Context) error {
	for _, command := range [][]string{
		// Without --fresh, the links to a removed or replaced certificate stay.
		{"update-ca-certificates", "--fresh"},
		{"update-ca-trust", "extract"},
	} {
		has, err := h.Has(command[0])
		if has {
			_, err = h.Run(ctx, command[0], command[1:]...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
