package host

import (
	"context"
	"maps"
	"strings"

	"github.com/machinist-dev/machinist/internal/config/change"
)

const (
	labelXattr = "security.selinux"
	// labelProgram looks a path up in the policy. Unlike restorecon, it lets a
	// file have its label before it has its name.
	labelProgram = "matchpathcon"
)

// SELinux reports whether the host labels its files. An offline root does not.
func (h *Host) SELinux() (bool, error) {
	node, err := h.Lstat("/sys/fs/selinux/enforce")
	return node.Kind != change.Absent && h.runner != Runner(offlineRunner{}), err
}

// CheckLabels refuses a host that labels its files, but lacks the program that Label needs.
func (h *Host) CheckLabels() error {
	selinux, err := h.SELinux()
	if selinux {
		_, err = h.LookPath(labelProgram)
	}
	if err != nil {
		return change.RefuseHost("SELinux", "files cannot be labelled: %v", err)
	}
	return nil
}

// BootsWithSELinux reports whether a root that is not running is set up for SELinux.
func (h *Host) BootsWithSELinux() bool {
	config, _ := h.ReadFile("/etc/selinux/config") // Most roots have none.
	for line := range strings.Lines(string(config)) {
		if mode, ok := strings.CutPrefix(strings.TrimSpace(line), "SELINUX="); ok {
			return mode != "disabled"
		}
	}
	return false
}

// Label returns the node with the label that the SELinux policy gives its path.
// An original keeps the label that it had, and a host without SELinux gives none.
func (h *Host) Label(ctx context.Context, name string, node change.Node) (change.Node, error) {
	class, ok := map[change.Kind]string{change.File: "file", change.Directory: "dir", change.Symlink: "lnk_file"}[node.Kind]
	if _, labelled := node.Xattrs[labelXattr]; labelled || !ok {
		return node, nil
	}
	if selinux, err := h.SELinux(); !selinux {
		return node, err
	}
	// The kernel takes only the raw label, not its translation.
	output, err := h.Run(ctx, labelProgram, "-N", "-n", "-m", class, name)
	label := strings.TrimSpace(string(output))
	if err != nil || label == "<<none>>" {
		return node, err
	}
	return WithLabel(node, label), nil
}

// WithLabel returns the node with an SELinux label, unless it has one.
func WithLabel(node change.Node, label string) change.Node {
	xattrs := map[string][]byte{labelXattr: []byte(label + "\x00")}
	maps.Copy(xattrs, node.Xattrs)
	node.Xattrs = xattrs
	return node
}
