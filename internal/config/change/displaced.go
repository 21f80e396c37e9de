package change

import (
	"maps"
	"slices"
)

// Displaced is a file or link that Machinist did not write, and that an update
// replaces or removes for good.
type Displaced struct {
	Path string
	Node Node
}

// SameContents reports whether two nodes agree in all but their mode and owner.
func (n Node) SameContents(other Node) bool {
	return n.Kind == other.Kind && n.Digest == other.Digest && n.Target == other.Target
}

// LostUnlessAmong reports whether the node has contents that none of the others has.
func (n Node) LostUnlessAmong(others ...Node) bool {
	hasContents := n.Kind == Symlink || (n.Kind == File && n.Digest != "" && n.Digest != Digest(nil))
	return hasContents && !slices.ContainsFunc(others, n.SameContents)
}

// displaced finds the contents that changes would destroy: those that are not the
// last config's, do not stay in place, and are not kept as an original.
func (t *Tree) displaced(changes map[string]Change) []Displaced {
	var all []Displaced
	for _, name := range slices.Sorted(maps.Keys(t.superseded)) {
		all = append(all, Displaced{Path: name, Node: t.superseded[name]})
	}
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		if c := changes[name]; c.From.LostUnlessAmong(c.To, t.had[name].Wanted, t.wanted[name].Original, t.superseded[name]) {
			all = append(all, Displaced{Path: name, Node: c.From})
		}
	}
	return all
}
