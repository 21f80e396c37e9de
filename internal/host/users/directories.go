package users

import (
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/machinist-dev/machinist/internal/config/change"
)

func plainDirectory() change.Node { return change.Node{Kind: change.Directory, Mode: 0o755} }

// withParents returns a path and the directories above it, nearest first.
func withParents(name string) []string { return slices.AppendSeq([]string{name}, change.Parents(name)) }

// makeDirectories adds a directory and its parents where they are missing, and returns those.
func (p *planner) makeDirectories(name string, node change.Node) (made []string, err error) {
	for _, dir := range withParents(name) {
		if now, err := p.draft.get(dir); err != nil || now.Kind != change.Absent {
			return made, err
		}
		p.draft.put(dir, node, nil)
		made, node = append(made, dir), plainDirectory()
	}
	return made, nil
}

// ensureDirectories is makeDirectories for directories that are removed once nothing needs them.
func (p *planner) ensureDirectories(name string, node change.Node) error {
	p.keepDirectories(name)
	made, err := p.makeDirectories(name, node)
	for _, dir := range made {
		if _, known := p.out.Record.Originals[dir]; !known {
			p.out.Record.Originals[dir] = change.Node{}
		}
	}
	return err
}

// keepDirectories remembers the originals of a directory and its parents. That
// includes those made for managed paths: the last part to need one removes it.
func (p *planner) keepDirectories(name string) {
	for _, dir := range withParents(name) {
		if original, ok := p.Record.Originals[dir]; ok {
			p.out.Record.Originals[dir] = original
		} else if m, ok := p.Paths[dir]; ok && m.Original.Kind == change.Absent {
			p.out.Record.Originals[dir] = change.Node{}
		}
	}
}

// releaseDirectories puts back the directories that nothing needs any more.
func (p *planner) releaseDirectories() error {
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(p.Record.Originals))) {
		if _, kept := p.out.Record.Originals[dir]; kept {
			continue
		}
		now, err := p.draft.get(dir)
		if err != nil {
			return err
		}
		listed, err := p.listsDirectory(dir)
		if err != nil {
			return err
		}
		_, managed := p.Paths[dir]
		switch original := p.Record.Originals[dir]; {
		case now.Kind != change.Directory:
		case listed || managed || (original.Kind == change.Absent && p.holdsManagedPaths(dir)):
			p.out.HandedOver[dir] = original
		case original.Kind == change.Directory:
			p.draft.put(dir, original, nil)
		default:
			if empty, err := p.draft.isEmpty(dir); err != nil {
				return err
			} else if empty {
				p.draft.put(dir, change.Node{}, nil)
			}
		}
	}
	return nil
}

func (p *planner) holdsManagedPaths(dir string) bool {
	for name := range p.Paths {
		if strings.HasPrefix(name, dir+"/") {
			return true
		}
	}
	return false
}

// leadsTo reports whether a path of the config's storage lands on a resolved one.
func (p *planner) leadsTo(name, resolved string) (bool, error) {
	if name = path.Clean(name); name == resolved || path.Base(name) != path.Base(resolved) {
		return name == resolved, nil
	}
	dir, err := change.Resolve(p.draft.host, path.Dir(name)+"/")
	if _, blocked := errors.AsType[*change.BlockedError](err); blocked {
		return false, nil
	}
	return dir == path.Dir(resolved), err
}

func (p *planner) listsDirectory(resolved string) (bool, error) {
	for _, dir := range p.Config.Storage.Directories {
		if same, err := p.leadsTo(dir.Path, resolved); same || err != nil {
			return same, err
		}
	}
	// A directory that has replaced a file stays with the managed paths, which must restore that file.
	m := p.Paths[resolved]
	return m.Original.Kind != change.Absent && m.Original.Kind != change.Directory, nil
}

// checkUnshared refuses to manage lines of a file that storage manages whole:
// each would take the other's work for drift.
func (p *planner) checkUnshared(names ...string) error {
	var whole []string
	for _, file := range p.Config.Storage.Files {
		whole = append(whole, file.Path)
	}
	for _, link := range p.Config.Storage.Links {
		whole = append(whole, link.Path)
	}
	for _, name := range names {
		for _, other := range whole {
			if same, err := p.leadsTo(other, name); err != nil {
				return err
			} else if same {
				return change.RefuseConfig(pathSubject(other), change.SharedWithAccounts)
			}
		}
		if m, managed := p.Paths[name]; managed && m.Wanted.Kind != change.Directory {
			return change.RefuseHost(pathSubject(m.Entry),
				"the present config has it under storage; remove it from there in an update of its own before spec.config.passwd takes over")
		}
	}
	return nil
}
