package host

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"
)

const (
	// openToPass opens a directory that is only to be passed through.
	openToPass = unix.O_PATH
	// lockByDescriptor takes a lock that is the descriptor's, and not the process's.
	lockByDescriptor = unix.F_OFD_SETLK
)

func supported() error { return nil }

func syncFileSystem(fd int) error { return unix.Syncfs(fd) }

// memoryFile returns a file that has no name and takes no space on a disk.
func memoryFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("machinist", unix.MFD_CLOEXEC)
	return os.NewFile(uintptr(fd), "machinist"), os.NewSyscallError("memfd_create", err)
}

func checkReplaceable(dir int, base string) error {
	var stat unix.Statx_t
	switch err := unix.Statx(dir, base, unix.AT_SYMLINK_NOFOLLOW, 0, &stat); {
	case err != nil:
		return err
	case stat.Attributes&(unix.STATX_ATTR_IMMUTABLE|unix.STATX_ATTR_APPEND) != 0:
		return errors.New("it is immutable or append-only")
	case stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0:
		return errMountPoint
	}
	return nil
}

// onSpareThread runs f on a thread that ends with it, so that f may change the
// thread's namespaces for good.
func onSpareThread(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			done <- f()
			return
		}
		// The main thread never ends, and /proc/self describes it. Holding on
		// to it forces the next goroutine onto another.
		defer runtime.UnlockOSThread()
		done <- onSpareThread(f)
	}()
	return <-done
}

// enter moves the calling thread, and so its children, to where init is. The
// image has no nsenter, and a chroot alone would keep the pod's mounts.
func (r initRunner) enter() error {
	root, err := os.Open(filepath.Join(r.proc, "root"))
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	// Threads share one root and working directory until they ask for their own.
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return fmt.Errorf("unshare: %w", err)
	}
	// The mount namespace goes last, because it changes what /proc means.
	for _, namespace := range []string{"cgroup", "ipc", "uts", "net", "mnt"} {
		if err := r.join(namespace); err != nil {
			return fmt.Errorf("%s namespace: %w", namespace, err)
		}
	}
	if err := root.Chdir(); err != nil {
		return err
	}
	return os.NewSyscallError("chroot", unix.Chroot("."))
}

func (r initRunner) join(namespace string) error {
	theirs := filepath.Join(r.proc, "ns", namespace)
	if same, err := sameFile(theirs, filepath.Join("/proc/thread-self/ns", namespace)); same || err != nil {
		return err
	}
	file, err := os.Open(theirs)
	if err != nil {
		return err
	}
	return errors.Join(unix.Setns(int(file.Fd()), 0), file.Close())
}
