package host

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxStderr caps how much of a failed command's complaint goes into its error.
	maxStderr = 512
	// pipeGrace is how long to wait for children that keep a command's output open.
	pipeGrace = 5 * time.Second
)

// initRunner runs programs in the root and namespaces of the init process.
type initRunner struct {
	root string
	// proc is the init process's directory in /proc.
	proc string
}

// Live keeps a scratch root from commanding the machine that it lies on.
func (r initRunner) Live() error {
	same, err := sameFile(r.root, filepath.Join(r.proc, "root"))
	if err != nil {
		return fmt.Errorf("%s is not known to be the root of the running systemd: %w", r.root, err)
	}
	if !same {
		return fmt.Errorf("%s is not the root of the running systemd", r.root)
	}
	// This is the test that sd_booted(3) documents.
	if _, err := os.Lstat(filepath.Join(r.root, "run/systemd/system")); err != nil {
		return fmt.Errorf("%s is not the root of a running systemd: %w", r.root, err)
	}
	return nil
}

func sameFile(a, b string) (bool, error) {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if err := errors.Join(errA, errB); err != nil {
		return false, err
	}
	return os.SameFile(infoA, infoB), nil
}

func (r initRunner) Run(ctx context.Context, program string, args ...string) ([]byte, error) {
	if err := r.Live(); err != nil {
		return nil, err
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = []string{"PATH=" + searchPath, "LC_ALL=C", "HOME=/root"}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, pipeGrace
	err := onSpareThread(func() error {
		if err := r.enter(); err != nil {
			return fmt.Errorf("entering the host: %w", err)
		}
		return cmd.Run()
	})
	if complaint := strings.TrimSpace(stderr.String()); err != nil && complaint != "" {
		err = fmt.Errorf("%w: %q", err, complaint[max(0, len(complaint)-maxStderr):])
	}
	return stdout.Bytes(), err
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
