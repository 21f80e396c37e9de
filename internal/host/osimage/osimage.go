// Package osimage changes the image that a host boots, through rpm-ostree or
// bootc, and tells what its running kernel offers.
package osimage

import (
	"context"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
)

// Field is the subject of this package's refusals.
const Field = "spec.osImageURL"

// Status says which images a host has.
type Status struct {
	Booted Ref
	// Next is what the host would boot now. An image that is only pulled is not.
	Next Ref
	// Staged says that the next boot is not of the present deployment, which
	// may be for the sake of packages or kernel arguments.
	Staged bool
}

// Backend is a host's tool for images.
type Backend interface {
	Status(ctx context.Context) (Status, error)
	// CheckPull refuses a host that cannot Pull.
	CheckPull(ctx context.Context) error
	// Pull fetches an image, and does not make it the next to boot.
	Pull(ctx context.Context, ref Ref) error
	// Stage makes an image the next to boot, and keeps whatever else is staged.
	Stage(ctx context.Context, ref Ref) error
	// Discard drops all that is staged.
	Discard(ctx context.Context) error
}

// Detect returns the host's back end, or refuses a host that has none. Where
// there are both it takes rpm-ostree, because bootc gives up on a deployment
// that has layered packages.
func Detect(h *host.Host) (Backend, error) {
	isOSTree, err := h.IsOSTree()
	if err != nil {
		return nil, err
	}
	if isOSTree {
		if has, err := h.Has("rpm-ostree"); has || err != nil {
			return RPMOSTree{Host: h}, err
		}
	}
	if has, err := h.Has("bootc"); has || err != nil {
		return bootc{host: h}, err
	}
	return nil, errNoImage()
}

func errNoImage() error {
	return change.RefuseHost(Field, "this host does not boot from an image that bootc or rpm-ostree manages")
}
