package host

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/machinist-dev/machinist/internal/config/change"
)

// ErrNotTheirs is returned by GiveDirectory for a directory that may hold
// somebody else's secrets.
var ErrNotTheirs = errors.New("it is private to another user, and has other files in it")

// Snapshot is a path at one instant. Its attributes and its contents come from the
// same open file, even if somebody replaces the path meanwhile.
type Snapshot struct {
	change.Node
	Contents []byte
	// Linked says that a file has other names too.
	Linked bool
	// TooLarge says that a file was not read.
	TooLarge bool
}

// Peek is Inspect for a place that an ordinary user controls. It reads a regular
// file of up to limit bytes, and waits for nothing.
func (h *Host) Peek(name string, limit int64) (Snapshot, error) {
	var snapshot Snapshot
	err := h.at(OpRead, name, func(dir int, base string) (err error) {
		if snapshot.Node, err = h.stat(dir, base); err != nil || snapshot.Kind != change.File {
			return err
		}
		// It stays Special if it has just become something else, or its owner holds a lease on it.
		snapshot.Node = change.Node{Kind: change.Special}
		file, err := openAt(dir, base, unix.O_RDONLY)
		if errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENXIO) || errors.Is(err, unix.EWOULDBLOCK) {
			return nil
		} else if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		var stat unix.Stat_t
		if err := unix.Fstat(int(file.Fd()), &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
			return err
		}
		snapshot.Linked, snapshot.Node = stat.Nlink > 1, h.nodeOf(stat)
		data, err := io.ReadAll(io.LimitReader(file, limit+1))
		if snapshot.TooLarge = int64(len(data)) > limit; err != nil || snapshot.TooLarge {
			return err
		}
		snapshot.Contents, snapshot.Digest = data, change.Digest(data)
		snapshot.Xattrs, err = xattrsOf(int(file.Fd()))
		return err
	})
	if err != nil {
		return Snapshot{}, unlessMissing(err)
	}
	return snapshot, nil
}

// GiveDirectory gives a directory the node's owner and mode, having made it if
// create is set. The owner of a home can rename anything in it, so the check is
// made on the open directory. If that is private to another user, it gets a new owner
// only if it holds nothing but the file named except.
func (h *Host) GiveDirectory(name string, node change.Node, create bool, except string) error {
	if create {
		if err := h.at(OpCreate, name, func(dir int, base string) error { return unix.Mkdirat(dir, base, 0o700) }); err != nil {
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

func (h *Host) openToGive(name string, uid int, except string) (*os.File, error) {
	const public = 0o005
	dir, err := h.openFor(OpCheck, name, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	node, err := h.stat(int(dir.Fd()), ".")
	if err == nil && uid != 0 && node.UID != uid && node.Mode&public != public {
		var names []string
		if names, err = dir.Readdirnames(2); len(names) > 1 || (len(names) == 1 && names[0] != except) {
			err = ErrNotTheirs
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.Join(&fs.PathError{Op: string(OpCheck), Path: name, Err: err}, dir.Close())
	}
	return dir, nil
}

// LockAccounts takes the lock of lckpwdf(3), which useradd, passwd, PAM and
// systemd-sysusers hold while they change the account databases. It waits as long
// as they do. It creates the lock file only on a running host.
func (h *Host) LockAccounts(ctx context.Context) (unlock func(), err error) {
	const lockTimeout = 15 * time.Second
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	name, err := change.Resolve(h, "/etc/.pwd.lock")
	if err != nil {
		return nil, err
	}
	flags := unix.O_WRONLY
	if h.IsLive() {
		flags |= unix.O_CREAT
	}
	file, err := h.lock(ctx, name, flags, func(file *os.File) error {
		// This kind of lock conflicts with the record locks of other programs, and
		// unlike those also with another one in this process.
		return unix.FcntlFlock(file.Fd(), lockByDescriptor, &unix.Flock_t{Type: unix.F_WRLCK})
	})
	if errors.Is(err, fs.ErrNotExist) {
		return func() {}, nil
	}
	return func() { _ = file.Close() }, err
}
