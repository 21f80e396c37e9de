//go:build linux

package lab

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// run returns a command's standard output. Its error carries the rest.
func run(ctx context.Context, command ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stderr = &stderr
	// A child that outlives a cancelled command must not hold us through the pipes.
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", strings.Join(command, " "), err, stderr.Bytes())
	}
	return string(out), err
}

// service is a process that startService started.
type service struct {
	process *os.Process
	exited  chan struct{}
}

// kill gives the process no chance to tidy up, and returns once it is gone.
func (s *service) kill(ctx context.Context) error {
	if err := s.process.Kill(); err != nil {
		return err
	}
	select {
	case <-s.exited:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// startService starts a process that runs until the cluster is removed, with
// its output in NAME.log. It has a session of its own, so that Ctrl-C leaves it
// to the tear-down and a kept cluster outlives the terminal.
func (c *Cluster) startService(name string, command ...string) (*service, error) {
	log, err := os.OpenFile(c.path(name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(command[0], command[1:]...) //nolint:noctx // It outlives the caller's context.
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	if err = c.cgroup.adopt(cmd.Process.Pid); err != nil {
		_ = cmd.Process.Kill() // Outside the cgroup, nothing would find it again.
	}
	s := &service{process: cmd.Process, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(s.exited)
	}()
	return s, err
}

// retry calls try until it succeeds. After three minutes it returns the last error.
func retry(ctx context.Context, try func() error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 3*time.Minute, true, func(context.Context) (bool, error) {
		last = try()
		return last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("%w: %w", err, last)
	}
	return nil
}

func writeFile(path, contents string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(contents), 0o644)
}

// writeLauncher writes a script that runs a command with more arguments.
func writeLauncher(path string, command ...string) error {
	script := []byte("#!/bin/sh\nexec")
	for _, word := range command {
		script = fmt.Appendf(script, " '%s'", strings.ReplaceAll(word, "'", `'\''`))
	}
	return os.WriteFile(path, append(script, " \"$@\"\n"...), 0o755)
}
