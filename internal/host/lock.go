package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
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

func (h *Host) lockDir(ctx context.Context, name string) (*os.File, error) {
	return h.lock(ctx, name, unix.O_RDONLY|unix.O_DIRECTORY, func(dir *os.File) error {
		if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
			return err
		}
		return h.stillAt(name, dir)
	})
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

// lock opens a path, and calls try for as long as that fails because another process has the lock.
func (h *Host) lock(ctx context.Context, name string, flags int, try func(*os.File) error) (*os.File, error) {
	file, err := h.openFor(OpLock, name, flags)
	if err != nil {
		return nil, err
	}
	for err = try(file); errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES); {
		select {
		case <-ctx.Done():
			err = fmt.Errorf("another process holds it: %w", context.Cause(ctx))
		case <-time.After(lockRetry):
			err = try(file)
		}
	}
	if err != nil {
		return nil, errors.Join(&fs.PathError{Op: string(OpLock), Path: name, Err: err}, file.Close())
	}
	return file, nil
}
