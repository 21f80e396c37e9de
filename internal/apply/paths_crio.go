package apply

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/machinist-dev/machinist/internal/host/kubelet"
	"github.com/machinist-dev/machinist/internal/plan"
	"github.com/machinist-dev/machinist/internal/runtimeconfig"
)

// lastCRIOPrefix starts the path of a drop-in that is repeated to be read last.
const lastCRIOPrefix = runtimeconfig.Dir + "/zz-ctrcfg-"

// putCRIO repeats each drop-in of a ContainerRuntimeConfig that one of the host's
// own would override. CRI-O's packages set default_runtime in 10-crio.conf.
func putCRIO(tree *plan.Tree, entries []plan.Entry) error {
	ours := slices.DeleteFunc(slices.Clone(entries), func(e plan.Entry) bool { return !strings.HasPrefix(e.Path, runtimeconfig.Prefix) })
	if len(ours) == 0 {
		return nil
	}
	names, err := tree.ReadDir(runtimeconfig.Dir)
	if err != nil {
		return err
	}
	var taken, meant []string
	for _, name := range names {
		name = path.Join(runtimeconfig.Dir, name)
		if name < runtimeconfig.Prefix || strings.HasPrefix(name, runtimeconfig.Prefix) {
			continue
		}
		data, err := tree.ReadFile(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		// A drop-in that a MachineConfig sorts later is meant to win.
		if slices.ContainsFunc(entries, func(e plan.Entry) bool { return e.Path == name }) {
			meant = append(meant, runtimeconfig.Keys(data)...)
		} else {
			taken = append(taken, runtimeconfig.Keys(data)...)
		}
	}
	taken = slices.DeleteFunc(taken, func(key string) bool { return slices.Contains(meant, key) })
	for _, entry := range ours {
		if slices.ContainsFunc(runtimeconfig.Keys(entry.Contents), func(key string) bool { return slices.Contains(taken, key) }) {
			entry.Path = lastCRIOPrefix + strings.TrimPrefix(entry.Path, runtimeconfig.Prefix)
			if err := tree.Put(entry); err != nil {
				return err
			}
		}
	}
	return nil
}

// withoutIdleCRIO drops the changes of ContainerRuntimeConfigs if nothing on the host reads them.
func withoutIdleCRIO(changes []plan.Change, tree *plan.Tree) ([]plan.Change, error) {
	forCRIO := func(c plan.Change) bool {
		return strings.HasPrefix(c.Entry, runtimeconfig.Prefix) || strings.HasPrefix(c.Entry, lastCRIOPrefix)
	}
	if !slices.ContainsFunc(changes, forCRIO) {
		return changes, nil
	}
	if used, err := kubelet.UsesCRIO(tree); err != nil || used {
		return changes, err
	}
	return slices.DeleteFunc(changes, forCRIO), nil
}
