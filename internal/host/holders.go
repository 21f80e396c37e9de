package host

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// KillLockHolders kills every other process that holds the Lock of a directory, with
// the commands that it has started, and returns the IDs of them all.
func (h *Host) KillLockHolders(name string) ([]int, error) {
	locked, err := h.rawStat(OpCheck, name)
	if err != nil {
		return nil, unlessMissing(err)
	}
	// /proc/locks would not do: it names the process that took a lock, and not a child that has inherited it.
	processes, err := procfs.AllProcs()
	var victims []int
	children := map[int][]int{}
	for _, p := range processes {
		if stat, err := p.Stat(); err == nil && p.PID > 1 && p.PID != os.Getpid() {
			children[stat.PPID] = append(children[stat.PPID], p.PID)
			if holdsLock(p.PID, locked) {
				victims = append(victims, p.PID)
			}
		}
	}
	// A command that outlived the holder would go on changing the host with no lock.
	for i := 0; i < len(victims); i++ {
		victims = append(victims, children[victims[i]]...)
		delete(children, victims[i])
	}
	for _, pid := range victims {
		if killErr := unix.Kill(pid, unix.SIGKILL); !errors.Is(killErr, unix.ESRCH) {
			err = errors.Join(err, killErr)
		}
	}
	return victims, err
}

// holdsLock ignores errors, which mean that the process or its file has gone.
func holdsLock(pid int, locked unix.Stat_t) bool {
	proc := filepath.Join("/proc", strconv.Itoa(pid))
	descriptors, _ := os.ReadDir(filepath.Join(proc, "fdinfo"))
	return slices.ContainsFunc(descriptors, func(fd os.DirEntry) bool {
		// Unlike a stat, reading this cannot hang on a dead network file system.
		if info, _ := os.ReadFile(filepath.Join(proc, "fdinfo", fd.Name())); !strings.Contains(string(info), " FLOCK ") {
			return false
		}
		var file unix.Stat_t
		return unix.Stat(filepath.Join(proc, "fd", fd.Name()), &file) == nil && file.Dev == locked.Dev && file.Ino == locked.Ino
	})
}
