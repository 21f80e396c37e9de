// Package kubelet finds out how a host starts its kubelet, and adds the settings
// of KubeletConfigs to those that it has.
package kubelet

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/go-logr/logr"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/config/kubelet"
	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/internal/host/systemd"
)

const (
	subject        = "KubeletConfig"
	defaultRootDir = "/var/lib/kubelet"
)

// installed is how a tree starts its kubelet.
type installed struct {
	systemd.Command
	flags kubelet.Flags
	// files are the configuration file and the drop-ins, in the order in which they are read.
	files []settingsFile
}

type settingsFile struct {
	path     string
	settings kubelet.Settings
}

// find refuses a tree whose kubelet is not started in a way that it can follow.
func find(tree *change.Tree) (installed, error) {
	k, err := read(tree)
	if blocked, ok := errors.AsType[*change.BlockedError](err); ok {
		err = change.RefuseHost(subject, "the kubelet's configuration cannot be read: %v", blocked)
	}
	return k, err
}

func read(tree *change.Tree) (installed, error) {
	if has, err := systemd.Has(tree, change.KubeletUnit); err != nil || !has {
		return installed{}, cmp.Or(err, refuseMissing(tree))
	}
	command, err := systemd.CommandOf(tree, change.KubeletUnit)
	if err != nil {
		return installed{}, err
	}
	if len(command.Words) == 0 || path.Base(command.Words[0]) != "kubelet" {
		return installed{}, change.RefuseHost(subject,
			"%s does not run a program named kubelet directly, so its arguments cannot be told; use a MachineConfig for its configuration file", change.KubeletUnit)
	}
	k := installed{Command: command, flags: kubelet.ParseFlags(command.Words[1:])}
	if file := k.path("config"); file != "" {
		err = k.addFile(tree, file)
	}
	if dir := k.path("config-dir"); dir != "" && err == nil {
		err = k.addDropIns(tree, dir)
	}
	return k, err
}

func refuseMissing(tree *change.Tree) error {
	for _, unit := range []string{"k3s", "k3s-agent", "rke2-server", "rke2-agent", "k0sworker"} {
		if has, _ := systemd.Has(tree, unit+".service"); has {
			return change.RefuseHost(subject, "this host's kubelet is run by %s.service, which has its own configuration; use a MachineConfig for that", unit)
		}
	}
	return change.RefuseHost(subject, "the host has no %s", change.KubeletUnit)
}

// path returns the value of a flag as an absolute path, or "" if it is not given.
func (k *installed) path(flag string) string {
	switch name := k.flags[flag]; {
	case name == "":
		return ""
	case path.IsAbs(name):
		return path.Clean(name)
	default:
		return path.Join(k.Dir, name)
	}
}

// addFile allows for a missing file: kubeadm writes its own only when the node joins.
func (k *installed) addFile(tree *change.Tree, name string) error {
	data, err := tree.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	settings, err := kubelet.Parse(data)
	if err != nil {
		return change.RefuseHost(subject, "%q %v", name, err)
	}
	k.files = append(k.files, settingsFile{name, settings})
	return nil
}

// addDropIns walks a directory as the kubelet does.
func (k *installed) addDropIns(tree *change.Tree, dir string) error {
	names, err := tree.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		name = path.Join(dir, name)
		_, node, err := tree.Locate(name)
		if node.Kind == change.Directory {
			err = k.addDropIns(tree, name)
		} else if err == nil && path.Ext(name) == ".conf" {
			err = k.addFile(tree, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// settings returns all that the kubelet starts with, but for its defaults.
func (k *installed) settings() kubelet.Settings {
	var merged kubelet.Settings
	for _, file := range k.files {
		merged = kubelet.Merge(merged, file.settings)
	}
	return k.flags.Over(merged)
}

// UsesCRIO reports whether the tree's pods run under CRI-O. A host may have it
// installed beside the runtime that its kubelet talks to.
func UsesCRIO(tree *change.Tree) (bool, error) {
	k, err := find(tree)
	if err != nil && !change.IsRefusal(err) {
		return false, err
	}
	if endpoint, _ := k.settings()["containerRuntimeEndpoint"].(string); endpoint != "" {
		return strings.Contains(endpoint, "crio"), nil
	}
	return systemd.Has(tree, "crio.service")
}

// Stop keeps the kubelet from writing its checkpoints again. A failure is only
// logged: the reboot that follows may be the only way to fix this host.
func Stop(ctx context.Context, h *host.Host) {
	if _, err := h.Run(ctx, "systemctl", "stop", "--", change.KubeletUnit); err != nil {
		logr.FromContextOrDiscard(ctx).Error(err, "Cannot stop the kubelet ahead of the reboot")
	}
}

// RemoveCheckpoints removes what the CPU and memory managers keep in rootDir.
func RemoveCheckpoints(h *host.Host, rootDir string) error {
	dir, err := change.Resolve(h, rootDir)
	if err != nil {
		return err
	}
	return errors.Join(h.Remove(path.Join(dir, "cpu_manager_state")), h.Remove(path.Join(dir, "memory_manager_state")))
}
