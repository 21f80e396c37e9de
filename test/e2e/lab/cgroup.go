//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// cgroupRecord lists the folders of the lab's cgroup, for a later run and for the scripts.
	cgroupRecord = "cgroups"
	// servicesCgroup, below the lab's, holds the processes that belong to no node.
	servicesCgroup = "services"
)

// cgroup is the lab's cgroup. It has one folder on cgroup v2, and one in each
// hierarchy on v1.
type cgroup struct {
	v2   bool
	dirs []string
}

func kubeletControllers() []string {
	return []string{"cpu", "cpuset", "memory", "pids"}
}

func findCgroup(kind Kind) (cgroup, error) {
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return cgroup{}, err
	}
	return planCgroup(kind, "/sys/fs/cgroup", string(membership))
}

// planCgroup says where the lab's cgroup goes, given the mount point of the
// cgroup file systems and the text of /proc/self/cgroup.
func planCgroup(kind Kind, mount, membership string) (cgroup, error) {
	var cg cgroup
	var controllers []string
	if available, err := os.ReadFile(filepath.Join(mount, "cgroup.controllers")); err == nil {
		// On v2 a cgroup with processes, as ours has, cannot hand controllers down.
		cg = cgroup{v2: true, dirs: []string{filepath.Join(mount, string(kind))}}
		controllers = strings.Fields(string(available))
	} else {
		// On v1 it goes below our own, so that the caller's limits still apply.
		for line := range strings.Lines(membership) {
			_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
			list, own, _ := strings.Cut(line, ":")
			hierarchy := strings.TrimPrefix(list, "name=")
			if hierarchy == "" {
				hierarchy = "unified"
			}
			if _, err := os.Stat(filepath.Join(mount, hierarchy, own)); err == nil {
				cg.dirs = append(cg.dirs, filepath.Join(mount, hierarchy, own, string(kind)))
				controllers = append(controllers, strings.Split(list, ",")...)
			}
		}
	}
	missing := slices.DeleteFunc(kubeletControllers(), func(c string) bool { return slices.Contains(controllers, c) })
	if len(missing) > 0 {
		return cgroup{}, fmt.Errorf("the kubelet needs the cgroup controllers %s, which %s does not offer: "+
			"use a machine or VM, not a container", strings.Join(missing, ", "), mount)
	}
	return cg, nil
}

func (cg cgroup) checkWritable() error {
	for _, dir := range cg.dirs {
		if err := unix.Access(filepath.Dir(dir), unix.W_OK); err != nil {
			return fmt.Errorf("nodes need cgroups of their own in %s: %w: use a machine or VM, not a container", filepath.Dir(dir), err)
		}
	}
	return nil
}

// create makes the cgroup. It records the folders first, so that they are
// found even if this process is killed.
func (cg cgroup) create(record string) error {
	if err := writeFile(record, strings.Join(cg.dirs, "\n")+"\n"); err != nil {
		return err
	}
	for _, dir := range cg.dirs {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		prepare := inheritCPUs
		if cg.v2 {
			prepare = delegateControllers
		}
		if err := prepare(dir); err != nil {
			return err
		}
		if err := os.MkdirAll(filepath.Join(dir, servicesCgroup), 0o755); err != nil {
			return err
		}
	}
	return nil
}

// delegateControllers makes the kubelet's controllers available below dir.
func delegateControllers(dir string) error {
	for _, dir := range []string{filepath.Dir(dir), dir} {
		if err := writeFile(filepath.Join(dir, "cgroup.subtree_control"), "+"+strings.Join(kubeletControllers(), " +")); err != nil {
			return fmt.Errorf("%w (in a container, its top cgroup must hold no process)", err)
		}
	}
	return nil
}

// inheritCPUs fills in a v1 cpuset, which starts empty and then takes no process.
func inheritCPUs(dir string) error {
	for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
		value, err := os.ReadFile(filepath.Join(filepath.Dir(dir), file))
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := writeFile(filepath.Join(dir, file), string(value)); err != nil {
			return err
		}
	}
	return writeFile(filepath.Join(dir, "cgroup.clone_children"), "1")
}

// adopt moves a process into the services cgroup.
func (cg cgroup) adopt(pid int) error {
	for _, dir := range cg.dirs {
		if err := writeFile(filepath.Join(dir, servicesCgroup, "cgroup.procs"), strconv.Itoa(pid)); err != nil {
			return err
		}
	}
	return nil
}

// removeCgroups kills every process below the recorded folders, and removes them.
func removeCgroups(ctx context.Context, kind Kind, record string) error {
	dirs, err := os.ReadFile(record)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	for dir := range strings.Lines(string(dirs)) {
		dir = strings.TrimSpace(dir)
		// A damaged record must never make us kill what is not the lab's.
		if filepath.Base(dir) != string(kind) {
			return fmt.Errorf("%s names %q, which is not the lab's cgroup: delete that file", record, dir)
		}
		if err := retry(ctx, func() error { return killAndRemove(dir) }); err != nil {
			return err
		}
	}
	return nil
}

// killAndRemove fails for as long as the killed processes are still exiting.
func killAndRemove(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	errs := []error{err}
	pids, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs")) // If one is missed, the removal fails.
	for field := range strings.FieldsSeq(string(pids)) {
		// A process outside our PID namespace is listed as 0, which means "our own group" to kill.
		if pid, err := strconv.Atoi(field); err == nil && pid > 0 {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	}
	for _, entry := range entries {
		if entry.IsDir() {
			errs = append(errs, killAndRemove(filepath.Join(dir, entry.Name())))
		}
	}
	return errors.Join(append(errs, os.Remove(dir))...)
}
