package systemd

import (
	"path"
	"slices"

	"github.com/machinist-dev/machinist/internal/config/change"
)

// dependency is a key of [Install], and the suffix of the directories that its links go in.
type dependency struct{ key, suffix string }

func dependencies() []dependency {
	return []dependency{{"WantedBy", ".wants"}, {"RequiredBy", ".requires"}, {"UpheldBy", ".upholds"}}
}

// installer collects the links that enabling makes and disabling removes.
type installer struct {
	tree *change.Tree
	// explicit holds the units that the config enables or disables by name.
	explicit map[unitName]bool
	links    map[string]change.Entry
}

// visit calls act for a unit, and for those that its Also= leads to. What the
// config says of a unit by name beats Also=.
func (in installer) visit(first unitName, act func(owner unitName, file unitFile) error) error {
	queue := []unitName{first}
	for i := 0; i < len(queue); i++ {
		file, err := load(in.tree, queue[i])
		if err != nil {
			return err
		}
		if i > 0 && (file.path == "" || file.masked) {
			continue
		}
		if err := act(first, file); err != nil {
			return err
		}
		also, err := file.names("Also")
		if err != nil {
			return err
		}
		for _, name := range also {
			if !in.explicit[name] && !slices.Contains(queue, name) {
				queue = append(queue, name)
			}
		}
	}
	return nil
}

func (in installer) enable(owner unitName, file unitFile) error {
	switch {
	case file.path == "" && in.tree.Ahead.Packages:
		return nil
	case file.path == "" && in.tree.Defer != nil:
		in.tree.Defer("enable " + string(file.name) + ", once the host has it")
		return nil
	case file.path == "":
		return change.RefuseHost(owner.subject(), "it cannot be enabled: it has no contents, and the host has no such unit")
	case file.masked:
		return change.RefuseHost(owner.subject(), "it cannot be enabled while %s masks it", file.path)
	}
	links, err := file.links()
	if err != nil {
		return err
	}
	for _, link := range links {
		entry := change.Entry{Path: path.Join(adminDir, link), Unit: string(owner), Kind: change.Symlink, Target: file.path}
		_, existing, err := in.tree.Locate(entry.Path)
		if err != nil {
			return err
		}
		if planned, ok := in.links[entry.Path]; ok {
			existing = change.Node{Kind: planned.Kind, Target: planned.Target}
		}
		if existing.Kind == change.Symlink && path.Base(existing.Target) == path.Base(file.path) {
			// A link that does the job stays, be it by way of /lib or /usr/lib.
			entry.Target = existing.Target
		} else if existing.Kind != change.Absent && path.Dir(link) == "." {
			return change.RefuseHost(owner.subject(), "its alias %s is already another unit's name", link)
		}
		in.links[entry.Path] = entry
	}
	return nil
}

// links returns the links that enable the unit, relative to adminDir.
func (f unitFile) links() ([]string, error) {
	aliases, err := f.names("Alias")
	if err != nil {
		return nil, err
	}
	var links []string
	for _, alias := range aliases {
		if alias.isTemplate() {
			alias = alias.withInstance(f.name.instance())
		}
		if alias.suffix() != f.name.suffix() {
			return nil, change.RefuseHost(f.name.subject(), "its alias %s is a unit of another type", alias)
		}
		if alias != f.name {
			links = append(links, string(alias))
		}
	}
	name := f.defaultName()
	if !name.valid() {
		return nil, change.RefuseHost(f.name.subject(), "its DefaultInstance= does not make a valid unit name")
	}
	for _, dep := range dependencies() {
		dependents, err := f.names(dep.key)
		if err != nil {
			return nil, err
		}
		for _, dependent := range dependents {
			if name.isTemplate() && dependent.isPlain() {
				return nil, change.RefuseHost(f.name.subject(),
					"a template with no DefaultInstance= cannot be enabled; enable an instance of it")
			}
			links = append(links, path.Join(string(dependent)+dep.suffix, string(name)))
		}
	}
	return links, nil
}

// disable removes every link to the unit, whether or not [Install] accounts for it.
func (in installer) disable(owner unitName, file unitFile) error {
	top, err := in.tree.ReadDir(adminDir)
	if err != nil {
		return err
	}
	var candidates []string
	for _, name := range top {
		location := path.Join(adminDir, name)
		if !slices.ContainsFunc(dependencies(), func(d dependency) bool { return d.suffix == path.Ext(name) }) {
			// Under the unit's own name is the unit itself, or its mask.
			if !file.is(unitName(name)) {
				candidates = append(candidates, location)
			}
			continue
		}
		children, err := in.tree.ReadDir(location)
		if err != nil {
			return err
		}
		for _, child := range children {
			candidates = append(candidates, path.Join(location, child))
		}
	}
	for _, location := range candidates {
		_, node, err := in.tree.Locate(location)
		if err != nil {
			return err
		}
		name, target := unitName(path.Base(location)), unitName(path.Base(node.Target))
		if target.isTemplate() {
			target = target.withInstance(name.instance())
		}
		if node.Kind == change.Symlink && node.Target != devNull && (file.is(name) || file.is(target)) {
			in.links[location] = change.Entry{Path: location, Unit: string(owner)}
		}
	}
	return nil
}

// is reports whether name is the unit or, for a template, one of its instances.
func (f unitFile) is(name unitName) bool { return name == f.name || name.template() == f.name }
