package host

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

// xattrMax is the kernel's limit on a value, and on the list of names.
const xattrMax = 64 << 10

// viaDescriptor names an entry of an open directory for the calls that have no
// variant that takes a descriptor.
func viaDescriptor(dir int, base string) string { return fmt.Sprintf("/proc/self/fd/%d/%s", dir, base) }

// xattrsAt returns the extended attributes of an entry of an open directory.
func xattrsAt(dir int, base string) (map[string][]byte, error) {
	return readXattrs(viaDescriptor(dir, base), unix.Llistxattr, unix.Lgetxattr)
}

// xattrsOf returns the extended attributes of an open file, without those that the
// kernel derives from its contents.
func xattrsOf(fd int) (map[string][]byte, error) {
	xattrs, err := readXattrs(fd, unix.Flistxattr, unix.Fgetxattr)
	delete(xattrs, "security.ima")
	return xattrs, err
}

func readXattrs[F string | int](file F, list func(F, []byte) (int, error), get func(F, string, []byte) (int, error)) (map[string][]byte, error) {
	buffer := make([]byte, xattrMax)
	n, err := list(file, buffer)
	if errors.Is(err, unix.ENOTSUP) {
		n = 0
	} else if err != nil {
		return nil, fmt.Errorf("listing extended attributes: %w", err)
	}
	xattrs := map[string][]byte{}
	for key := range strings.SplitSeq(string(buffer[:n]), "\x00") {
		// The kernel derives security.evm from the inode, and rejects a copy.
		if key == "" || key == "security.evm" {
			continue
		}
		size, err := get(file, key, buffer)
		if err != nil {
			return nil, fmt.Errorf("reading extended attribute %q: %w", key, err)
		}
		xattrs[key] = append([]byte{}, buffer[:size]...)
	}
	return xattrs, nil
}

// writeXattrs sets the attributes of a new file or directory.
func writeXattrs(fd int, xattrs map[string][]byte) error {
	// An ACL inherited from the directory would grant more than the mode says.
	err := unix.Fremovexattr(fd, "system.posix_acl_access")
	if err != nil && !errors.Is(err, unix.ENODATA) && !errors.Is(err, unix.ENOTSUP) {
		return fmt.Errorf("removing the inherited ACL: %w", err)
	}
	for key, value := range xattrs {
		if err := unix.Fsetxattr(fd, key, value, 0); err != nil {
			return fmt.Errorf("setting extended attribute %s: %w", key, err)
		}
	}
	return nil
}
