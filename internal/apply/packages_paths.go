package apply

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"path"
	"slices"

	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/internal/host/packages"
	"github.com/machinist-dev/machinist/internal/plan"
)

// A package manager deletes a package's paths whoever has written them. So
// managed paths are saved before packages go, and put back afterwards.

// saveConfigPaths saves the paths that are managed, and the files that will be.
func saveConfigPaths(h *host.Host, in planInput) (pathsLog, error) {
	names := slices.Collect(maps.Keys(in.records.Paths))
	for _, file := range in.config.Ignition.Storage.Files {
		name, err := locatePath(h, file.Path)
		if err != nil {
			return pathsLog{}, err
		}
		names = append(names, name)
	}
	before, err := savePaths(h, in.store, names)
	return pathsLog{Staging: plan.TempPrefix + rand.Text(), Before: before}, err
}

// locatePath resolves the parents of name, where that can be done.
func locatePath(h *host.Host, name string) (string, error) {
	dir, err := plan.Resolve(h, path.Dir(name)+"/")
	if _, blocked := errors.AsType[*plan.BlockedError](err); blocked {
		return path.Clean(name), nil
	}
	return path.Join(dir, path.Base(name)), err
}

// ownedPaths returns those of names that belong to one of the packages.
func ownedPaths(ctx context.Context, h *host.Host, manager packages.Manager, owners packages.Inventory, names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	var owned []string
	for _, p := range owners {
		files, err := manager.Files(ctx, p)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			// A package can have thousands of files, too many to resolve them all.
			if !slices.ContainsFunc(names, func(name string) bool { return path.Base(name) == path.Base(file) }) {
				continue
			}
			if name, err := locatePath(h, file); err != nil {
				return nil, err
			} else if slices.Contains(names, name) {
				owned = append(owned, name)
			}
		}
	}
	return owned, nil
}

// savePaths describes paths and their parents, and keeps their contents in the store.
func savePaths(h *host.Host, store *store, names []string) (map[string]plan.Node, error) {
	all := slices.Clone(names)
	for _, name := range names {
		all = slices.AppendSeq(all, plan.Parents(name))
	}
	nodes := map[string]plan.Node{}
	for _, name := range sortedUnion(all) {
		node, err := h.Inspect(name)
		if err != nil {
			return nil, err
		}
		if name == "/" || node.Kind == plan.Special {
			continue
		}
		if err := store.keep(name, node); err != nil {
			return nil, err
		}
		nodes[name] = node
	}
	return nodes, nil
}

func restorePaths(ctx context.Context, h *host.Host, store *store, saved pathsLog) error {
	return paths{host: h}.undo(ctx, store, undoLog{Paths: saved})
}
