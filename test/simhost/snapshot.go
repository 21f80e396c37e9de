package simhost

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Snapshot describes every path of the host: its type, mode, owner, contents and
// extended attributes. It leaves out /proc, and Machinist's state and guard. It shares no
// code with the engine, so that it can judge it.
func (h *Host) Snapshot() (map[string]string, error) {
	snapshot := map[string]string{}
	err := filepath.WalkDir(h.Root(), func(name string, _ fs.DirEntry, err error) error {
		onHost := strings.TrimPrefix(name, h.Root())
		switch {
		case err != nil || onHost == "":
			return err
		case onHost == "/proc" || onHost == "/var/lib/machinist" || onHost == "/run/machinist" || holdsOnlyTheGuard(name):
			return filepath.SkipDir
		case filepath.Base(name) == GuardUnit:
			return nil
		}
		snapshot[onHost], err = describe(name)
		return err
	})
	return snapshot, err
}

func holdsOnlyTheGuard(dir string) bool {
	if !strings.HasSuffix(dir, ".wants") {
		return false
	}
	entries, _ := os.ReadDir(dir)
	return len(entries) == 1 && entries[0].Name() == GuardUnit
}

func describe(name string) (string, error) {
	info, err := os.Lstat(name)
	if err != nil {
		return "", err
	}
	var contents string
	if info.Mode().IsRegular() {
		var data []byte
		data, err = os.ReadFile(name)
		contents = string(data)
	} else if info.Mode()&fs.ModeSymlink != 0 {
		contents, err = os.Readlink(name)
	}
	xattrs, xattrErr := listXattrs(name)
	stat := info.Sys().(*syscall.Stat_t)
	return fmt.Sprintf("%v %d:%d %q %q", info.Mode(), stat.Uid, stat.Gid, contents, xattrs), errors.Join(err, xattrErr)
}

func listXattrs(name string) ([]string, error) {
	buffer := make([]byte, 4096)
	n, err := unix.Llistxattr(name, buffer)
	if errors.Is(err, unix.ENOTSUP) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	xattrs := strings.FieldsFunc(string(buffer[:n]), func(r rune) bool { return r == 0 })
	for i, key := range xattrs {
		if n, err = unix.Lgetxattr(name, key, buffer); err != nil {
			return nil, err
		}
		xattrs[i] += "=" + string(buffer[:n])
	}
	slices.Sort(xattrs)
	return xattrs, nil
}
