package kubelet

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/config/kubelet"
	"github.com/machinist-dev/machinist/internal/host"
)

const (
	// dropInName is that of both drop-ins, the kubelet's and its unit's. It sorts last.
	dropInName = "zz-machinist-kubelet.conf"
	// ownConfigDir is the --config-dir of a kubelet that had none. A customary
	// one could hold files that nobody meant to be read.
	ownConfigDir = "/etc/machinist/kubelet.conf.d"
	unitDropIn   = "/etc/systemd/system/" + change.KubeletUnit + ".d/" + dropInName
)

// Put adds the drop-ins that make the tree's kubelet read the settings.
func Put(tree *change.Tree, wanted kubelet.Settings) error {
	k, err := find(tree)
	if err != nil {
		return err
	}
	contents, err := wanted.DropIn()
	if err != nil {
		return err
	}
	dir := k.path("config-dir")
	entries := []change.Entry{{Path: path.Join(cmp.Or(dir, ownConfigDir), dropInName), Kind: change.File, Mode: new(0o600), Contents: contents}}
	if dir == "" {
		// No variable is free to carry the flag. The line is repeated unexpanded, so
		// that whatever kubeadm or an administrator puts in theirs still counts.
		line := strings.TrimRight(k.Line, "\\\n\t ")
		entries = append(entries, change.Entry{Path: unitDropIn, Unit: change.KubeletUnit, Kind: change.File, Contents: fmt.Appendf(nil,
			"# Written by Machinist while a KubeletConfig applies to this node.\n[Service]\nExecStart=\nExecStart=%s \\\n  --config-dir=%s\n", line, ownConfigDir)})
	}
	return tree.Put(entries...)
}

// Check refuses a tree in which, after Put, a setting would not take effect.
func Check(tree *change.Tree, wanted kubelet.Settings) error {
	k, err := find(tree)
	if err != nil {
		return err
	}
	ours := slices.IndexFunc(k.files, func(f settingsFile) bool { return path.Base(f.path) == dropInName })
	if ours < 0 {
		return change.RefuseHost(subject, "a drop-in of %s that sorts after %s replaces ExecStart=; rename it, or give it a --config-dir", change.KubeletUnit, dropInName)
	}
	for _, later := range k.files[ours+1:] {
		if name := wanted.Overridden(later.settings); name != "" {
			return change.RefuseHost(subject, "%s would have no effect, because %q is read later and sets it too; rename that file", name, later.path)
		}
	}
	if flag, name := k.flags.Override(wanted); flag != "" {
		return change.RefuseHost(subject, "%s would have no effect, because the kubelet is started with --%s; take the flag out of %s or its environment files",
			name, flag, change.KubeletUnit)
	}
	if lack := k.settings().Lacks(); lack != "" {
		return change.RefuseHost(subject, "the kubelet would not start: %s", lack)
	}
	return nil
}

// CheckVersion refuses a host whose kubelet is too old for the settings.
func CheckVersion(ctx context.Context, h *host.Host, tree *change.Tree, wanted kubelet.Settings) error {
	k, err := find(tree)
	if err != nil {
		return err
	}
	program := k.Words[0]
	out, err := h.Run(ctx, program, "--version")
	if err != nil {
		return cmp.Or(ctx.Err(), change.RefuseHost(subject, "the kubelet does not tell its version: %v", err))
	}
	have, err := version.ParseGeneric(strings.TrimPrefix(strings.TrimSpace(string(out)), "Kubernetes "))
	if err != nil {
		return change.RefuseHost(subject, "%s --version does not print a version of Kubernetes", program)
	}
	if have.LessThan(version.MajorMinor(1, kubelet.DropInsSince)) {
		return change.RefuseHost(subject, "the kubelet is version %s, and reads drop-ins only from 1.%d on", have, kubelet.DropInsSince)
	}
	for _, name := range wanted.Names() {
		if since := kubelet.Since(name); have.LessThan(version.MajorMinor(1, since)) {
			return change.RefuseHost(subject, "the kubelet is version %s, and knows %s only from 1.%d on", have, name, since)
		}
	}
	return nil
}

// Owns reports whether a change is to the settings of KubeletConfigs, or to what
// Put made of them. Cost accounts for those.
func Owns(c change.Change) bool {
	return isDropIn(c) || path.Dir(c.Entry) == change.KubeletConfigDir
}

func isDropIn(change change.Change) bool { return path.Base(change.Entry) == dropInName }

// Cost returns the actions that put the changes that Owns picks into force. It
// looks only at files, so that a rollback can work out its actions with no cluster.
func Cost(policy change.Policy, changes []change.Change, before, after *change.Tree) (change.Actions, error) {
	// KubeletConfigs can change while their merged settings stay the same.
	if !slices.ContainsFunc(changes, isDropIn) {
		return nil, nil
	}
	actions, err := policy.Cost([]change.Change{{Origin: change.Origin{Entry: change.KubeletConfigDir}}}, before, after)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(changes, func(c change.Change) bool { return c.Entry == unitDropIn }) {
		actions = actions.With(change.Action{Type: change.DaemonReload})
	}
	was, errBefore := find(before)
	now, errAfter := find(after)
	disruption := kubelet.Disrupts(was.settings(), now.settings())
	for _, err := range []error{errBefore, errAfter} {
		if change.IsRefusal(err) {
			// The settings are not known, so assume the worst.
			disruption = kubelet.NewCheckpoints
		} else if err != nil {
			return nil, err
		}
	}
	rootDir := cmp.Or(now.path("root-dir"), defaultRootDir)
	// A kubelet that starts admits its pods anew, and kills those that it has no room for.
	if most := now.settings().MaxPods(); most < was.settings().MaxPods() {
		if pods, err := before.ReadDir(path.Join(rootDir, "pods")); err != nil {
			return nil, err
		} else if int64(len(pods)) > most {
			actions = actions.With(change.Action{Type: change.Drain})
		}
	}
	if disruption >= kubelet.NewPods {
		actions = actions.With(change.Action{Type: change.Reboot})
	}
	if disruption >= kubelet.NewCheckpoints {
		actions = actions.With(change.Action{Type: change.ResetKubelet, Name: rootDir})
	}
	return actions, nil
}
