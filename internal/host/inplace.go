package host

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/machinist-dev/machinist/internal/config/change"
)

// ErrHardLinked is returned for a file whose mode and owner are not safe to change:
// an ordinary user could have linked /etc/shadow there.
var ErrHardLinked = errors.New("it is a hard link to another user's file, in a directory that an ordinary user can write to")

const capabilityXattr = "security.capability"

// SetFileAttributes gives an existing file the node's owner and mode, without reading it.
func (h *Host) SetFileAttributes(name string, node change.Node) error {
	file, now, err := h.openInPlace(name)
	if err != nil {
		return err
	}
	err = h.do(OpAttributes, name, func() error {
		fd := int(file.Fd())
		if now.UID != node.UID || now.GID != node.GID {
			if err := h.chownFile(fd, now, node); err != nil {
				return err
			}
		}
		return unix.Fchmod(fd, node.Mode)
	})
	if err == nil {
		err = h.do(OpSync, name, file.Sync)
	}
	return errors.Join(err, file.Close())
}

// chownFile puts back the capabilities that chown(2) clears, unless the owner changes.
// The other owner could otherwise put a program of their own in the file.
func (h *Host) chownFile(fd int, from, to change.Node) error {
	xattrs, err := xattrsOf(fd)
	if err != nil {
		return err
	}
	if err := unix.Fchown(fd, h.swapRoot(to.UID, h.uid), h.swapRoot(to.GID, h.gid)); err != nil {
		return err
	}
	if capabilities, ok := xattrs[capabilityXattr]; ok && from.UID == to.UID {
		return unix.Fsetxattr(fd, capabilityXattr, capabilities, 0)
	}
	return nil
}

// openInPlace opens a regular file and checks what it has opened, since somebody may replace the path.
func (h *Host) openInPlace(name string) (file *os.File, owner change.Node, err error) {
	open, err := change.OpenToUsers(h, name)
	if err != nil {
		return nil, owner, err
	}
	err = h.at(OpCheck, name, func(dir int, base string) (err error) {
		if file, err = openAt(dir, base, unix.O_RDONLY); err != nil {
			return err
		}
		var stat, parent unix.Stat_t
		switch err = errors.Join(unix.Fstat(int(file.Fd()), &stat), unix.Fstat(dir, &parent)); {
		case err != nil:
		case stat.Mode&unix.S_IFMT != unix.S_IFREG:
			err = errors.New("it is no longer a regular file")
		case open && stat.Nlink > 1 && (stat.Uid != parent.Uid || int(stat.Uid) == h.uid):
			err = ErrHardLinked
		default:
			owner = h.nodeOf(stat)
			return nil
		}
		return errors.Join(err, file.Close())
	})
	return file, owner, err
}

// checkInPlace finds out whether SetFileAttributes would work.
func (h *Host) checkInPlace(name string) error {
	file, _, err := h.openInPlace(name)
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), h.at(OpCheck, name, func(dir int, base string) error {
		// Other errors are about writing, which a change of mode does not need.
		if err := unix.Faccessat(dir, base, unix.W_OK, 0); errors.Is(err, unix.EROFS) {
			return err
		}
		if err := checkReplaceable(dir, base); !errors.Is(err, errMountPoint) {
			return err
		}
		return nil
	}))
}
