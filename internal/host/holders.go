package host

import (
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

// KillLockHolders kills every other process that holds the Lock of a directory, with
// the commands that it has started, and returns the IDs of them all.
func (h *Host) KillLockHolders(name string) ([]int, error) {
	dir, err := h.open(name, unix.O_RDONLY|unix.O_DIRECTORY)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("opening %s: %w", name, err)
	}
	locked, err := dir.Stat()
	if err := errors.Join(err, dir.Close()); err != nil {
		return nil, err
	}
	// This table's device numbers differ from stat's on some file systems, so it only
	// narrows the search. A process that merely waits has "->" in the second field.
	table, err := os.ReadFile("/proc/locks")
	if err != nil {
		return nil, err
	}
	var holders []int
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > 4 && fields[1] == "FLOCK" {
			if pid, _ := strconv.Atoi(fields[4]); pid > 1 && pid != os.Getpid() && !slices.Contains(holders, pid) && holdsLock(pid, locked) {
				holders = append(holders, pid)
			}
		}
	}
	// A command that outlived the holder would go on changing the host with no lock.
	victims := withDescendants(holders)
	for _, pid := range victims {
		if killErr := unix.Kill(pid, unix.SIGKILL); !errors.Is(killErr, unix.ESRCH) {
			err = errors.Join(err, killErr)
		}
	}
	return victims, err
}

// holdsLock ignores errors, which mean that the process or its file has gone.
func holdsLock(pid int, locked os.FileInfo) bool {
	proc := filepath.Join("/proc", strconv.Itoa(pid))
	descriptors, _ := os.ReadDir(filepath.Join(proc, "fdinfo"))
	return slices.ContainsFunc(descriptors, func(fd os.DirEntry) bool {
		// Unlike a stat, reading this cannot hang on a dead network file system.
		if info, _ := os.ReadFile(filepath.Join(proc, "fdinfo", fd.Name())); !strings.Contains(string(info), " FLOCK ") {
			return false
		}
		file, err := os.Stat(filepath.Join(proc, "fd", fd.Name()))
		return err == nil && os.SameFile(file, locked)
	})
}

func withDescendants(pids []int) []int {
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == os.Getpid() {
			continue
		}
		stat, _ := os.ReadFile(filepath.Join("/proc", entry.Name(), "stat"))
		// The state and the parent follow the command's name, which may hold anything.
		if fields := strings.Fields(string(stat[strings.LastIndex(string(stat), ")")+1:])); len(fields) > 1 {
			parent, _ := strconv.Atoi(fields[1])
			children[parent] = append(children[parent], pid)
		}
	}
	for i := 0; i < len(pids); i++ {
		pids = append(pids, children[pids[i]]...)
		delete(children, pids[i])
	}
	return pids
}
