package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// lockRetry is how often a held lock is tried: a blocking flock cannot be cancelled.
const lockRetry = 20 * time.Millisecond

// Lock takes an exclusive flock on a directory, waiting until ctx ends. The
// kernel drops the lock of a process that dies. If the directory is removed or
// replaced during the wait, the error is fs.ErrNotExist.
func (h *Host) Lock(ctx context.Context, name string) (unlock func(), err error) {
	dir, err := h.lockDir(ctx, name)
	return func() { _ = dir.Close() }, err
}

func (h *Host) lockDir(ctx context.Context, name string) (dir *os.File, err error) {
	err = h.do(OpLock, name, func() (err error) {
		if dir, err = h.open(name, unix.O_RDONLY|unix.O_DIRECTORY); err != nil {
			return err
		}
		err = waitForLock(ctx, func() error { return unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB) })
		if err = cmp.Or(err, h.stillAt(name, dir)); err != nil {
			return errors.Join(err, dir.Close())
		}
		return nil
	})
	return dir, err
}

// stillAt fails unless name leads to dir. A lock on any other directory keeps nobody out.
func (h *Host) stillAt(name string, dir *os.File) error {
	var held, now unix.Stat_t
	err := errors.Join(unix.Fstat(int(dir.Fd()), &held), h.inParent(name, func(parent int, base string) error {
		return unix.Fstatat(parent, base, &now, unix.AT_SYMLINK_NOFOLLOW)
	}))
	if err == nil && (held.Dev != now.Dev || held.Ino != now.Ino) {
		return unix.ENOENT
	}
	return err
}

// waitForLock calls try for as long as it fails because another process has the lock.
func waitForLock(ctx context.Context, try func() error) error {
	for {
		if err := try(); !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EACCES) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("another process holds it: %w", context.Cause(ctx))
		case <-time.After(lockRetry):
		}
	}
}
