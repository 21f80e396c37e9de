package protocol

import mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"

// Revision is all that decides what a host should have.
type Revision struct {
	// Config names a rendered config.
	Config string
	// Values is a digest of the node's own values that the config uses. It is empty if it uses none.
	Values string
	// Incomplete says that a host has only a part of the config.
	Incomplete bool
}

// DesiredRevision is what the node has been told to reach.
func (n Node) DesiredRevision() Revision {
	return Revision{Config: n.Desired, Values: n.DesiredValues, Incomplete: n.AcceptsIncomplete && n.Incomplete}
}

// CurrentRevision is what is in force on the node.
func (r Report) CurrentRevision() Revision {
	return Revision{Config: r.Current, Values: r.CurrentValues, Incomplete: r.Incomplete}
}

// RevisionOf returns what this node should have of a config. No config uses a node's values yet.
func (Node) RevisionOf(config string) Revision { return Revision{Config: config} }

// Has reports whether a config is in force on the node.
func (n Node) Has(config string) bool { return n.CurrentRevision() == n.RevisionOf(config) }

// Reached reports whether the node has the revision that it was told to reach.
func (n Node) Reached() bool { return n.CurrentRevision() == n.DesiredRevision() }

// Done reports whether the node has reached a revision, and has finished with it.
func (n Node) Done() bool { return n.State == mcfgv1.NodeDone && n.Current != "" && n.Reached() }

// UpToDate reports whether the node is done at a pool's target, and wants no repair.
func (n Node) UpToDate(target string) bool { return n.Done() && n.Has(target) && !n.Awaiting() }
