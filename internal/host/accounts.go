package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/machinist-dev/machinist/internal/config/change"
)

// ErrNotTheirs is returned by GiveDirectory for a directory that may hold
// somebody else's secrets.
var ErrNotTheirs = errors.New("it is private to another user, and has other files in it")

// Glimpse is a path at one instant: its attributes are those of the very file
// that its contents came from, however often the name changes hands.
type Glimpse struct {
	change.Node
	Contents []byte
	// Linked says that a file has other names too.
	Linked bool
	// TooLarge says that a file was not read.
	TooLarge bool
}

// Peek is Inspect for a place that an ordinary user controls. It reads a regular
// file of up to limit bytes, and waits for nothing.
func (h *Host) Peek(name string, limit int64) (Glimpse, error) {
	var g Glimpse
	err := h.do(OpRead, name, func() error {
		return h.inParent(name, func(dir int, base string) (err error) {
			if g.Node, err = h.stat(dir, base); err != nil || g.Kind != change.File {
				return err
			}
			file, err := openAt(dir, base, unix.O_RDONLY)
			if errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENXIO) || errors.Is(err, unix.EWOULDBLOCK) {
				// It has just become a link or a socket, or its owner holds a lease on it.
				g.Node = change.Node{Kind: change.Special}
				return nil
			} else if err != nil {
				return err
			}
			g, err = h.glimpse(file, limit)
			return errors.Join(err, file.Close())
		})
	})
	if err != nil {
		return Glimpse{}, unlessMissing(err)
	}
	return g, nil
}

func (h *Host) glimpse(file *os.File, limit int64) (g Glimpse, err error) {
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return Glimpse{Node: change.Node{Kind: change.Special}}, err
	}
	g.Linked, g.Node = stat.Nlink > 1, change.Node{
		Kind: change.File, Mode: permissions(stat.Mode), ModTime: time.Unix(stat.Mtim.Unix()).UTC(),
		UID: h.swapRoot(int(stat.Uid), h.uid), GID: h.swapRoot(int(stat.Gid), h.gid),
	}
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if g.TooLarge = int64(len(data)) > limit; err != nil || g.TooLarge {
		return g, err
	}
	g.Contents, g.Digest = data, change.Digest(data)
	g.Xattrs, err = xattrsOf(int(file.Fd()))
	return g, err
}

// xattrsOf returns the extended attributes of an open file, less those that the
// kernel derives from its contents.
func xattrsOf(fd int) (map[string][]byte, error) {
	buffer := make([]byte, xattrMax)
	n, err := unix.Flistxattr(fd, buffer)
	if errors.Is(err, unix.ENOTSUP) {
		n = 0
	} else if err != nil {
		return nil, fmt.Errorf("listing extended attributes: %w", err)
	}
	xattrs := map[string][]byte{}
	for key := range strings.SplitSeq(string(buffer[:n]), "\x00") {
		if key == "" || key == "security.evm" || key == "security.ima" {
			continue
		}
		size, err := unix.Fgetxattr(fd, key, buffer)
		if err != nil {
			return nil, fmt.Errorf("reading extended attribute %q: %w", key, err)
		}
		xattrs[key] = append([]byte{}, buffer[:size]...)
	}
	return xattrs, nil
}

// GiveDirectory gives a directory the node's owner and mode, having made it if
// create is set. The owner of a home can rename anything in it, so the directory
// that was opened is checked: one that is private to somebody else changes hands
// only if it holds nothing but the file called except.
func (h *Host) GiveDirectory(name string, node change.Node, create bool, except string) error {
	if create {
		if err := h.do(OpCreate, name, func() error {
			return h.inParent(name, func(dir int, base string) error { return unix.Mkdirat(dir, base, 0o700) })
		}); err != nil {
			return err
		}
	}
	dir, err := h.openToGive(name, node.UID, except)
	if err != nil {
		return err
	}
	return errors.Join(h.finish(name, dir, node, create), dir.Close())
}

// CheckGive finds out whether GiveDirectory would give a directory to a user.
func (h *Host) CheckGive(name string, uid int, except string) error {
	dir, err := h.openToGive(name, uid, except)
	if err != nil {
		return err
	}
	return dir.Close()
}

func (h *Host) openToGive(name string, uid int, except string) (dir *os.File, err error) {
	const public = 0o005
	err = h.do(OpCheck, name, func() (err error) {
		if dir, err = h.open(name, unix.O_RDONLY|unix.O_DIRECTORY); err != nil {
			return err
		}
		node, err := h.stat(int(dir.Fd()), ".")
		if err == nil && uid != 0 && node.UID != uid && node.Mode&public != public {
			err = holdsOnly(dir, except)
		}
		if err != nil {
			return errors.Join(err, dir.Close())
		}
		return nil
	})
	return dir, err
}

func holdsOnly(dir *os.File, name string) error {
	names, err := dir.Readdirnames(2)
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case err == nil && (len(names) > 1 || names[0] != name):
		return ErrNotTheirs
	}
	return err
}

// LockAccounts takes the lock of lckpwdf(3), which useradd, passwd, PAM and
// systemd-sysusers hold while they change the account databases. It waits as long
// as they do. A tree that is not running is not given a lock file that it lacks.
func (h *Host) LockAccounts(ctx context.Context) (unlock func(), err error) {
	const patience = 15 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	name, err := change.Resolve(h, "/etc/.pwd.lock")
	if err != nil {
		return nil, err
	}
	flags := unix.O_WRONLY
	if h.Live() == nil {
		flags |= unix.O_CREAT
	}
	unlock = func() {}
	err = h.do(OpLock, name, func() error {
		file, err := h.open(name, flags)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		if err := lockRecord(ctx, file); err != nil {
			return errors.Join(err, file.Close())
		}
		unlock = func() { _ = file.Close() }
		return nil
	})
	return unlock, err
}

// lockRecord takes an open file description lock. It conflicts with the record
// locks of other programs, and unlike them also with another one in this process.
func lockRecord(ctx context.Context, file *os.File) error {
	ticker := time.NewTicker(lockRetry)
	defer ticker.Stop()
	for {
		err := unix.FcntlFlock(file.Fd(), lockByDescriptor, &unix.Flock_t{Type: unix.F_WRLCK})
		if !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EACCES) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("another process holds it: %w", context.Cause(ctx))
		case <-ticker.C:
		}
	}
}
