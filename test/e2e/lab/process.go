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

// startService starts a process that runs until the cluster is removed, with
// its output in NAME.log. It has a session of its own, so that Ctrl-C leaves it
// to the tear-down and a kept cluster outlives the terminal.
func (c *Cluster) startService(name string, command ...string) error {
	log, err := os.Create(c.path(name + ".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(command[0], command[1:]...) //nolint:noctx // It outlives the caller's context.
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	if err = c.cgroup.adopt(cmd.Process.Pid); err != nil {
		_ = cmd.Process.Kill() // Outside the cgroup, nothing would find it again.
	}
	go func() { _ = cmd.Wait() }()
	return err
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
