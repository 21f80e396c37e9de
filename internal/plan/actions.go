package plan

import (
	"cmp"
	"slices"
)

// ActionType is a way to put a change into force. The values are host state.
type ActionType string

const (
	// RefreshTrust rebuilds the host's store of certificate authorities.
	RefreshTrust ActionType = "RefreshTrust"
	// Reboot drains the node before the change and reboots it afterwards.
	Reboot ActionType = "Reboot"
)

// rank is the place of the type in the fixed order in which actions run.
func (t ActionType) rank() int { return slices.Index([]ActionType{RefreshTrust, Reboot}, t) }

// Known reports whether this version of Machinist can carry the action out.
func (t ActionType) Known() bool { return t.rank() >= 0 }

// Action is one step of activation.
type Action struct {
	Type ActionType `json:"type"`
}

// Actions lists each action once, in the order in which they run.
type Actions []Action

// With returns the union of a and more.
func (a Actions) With(more ...Action) Actions {
	all := slices.Concat(a, more)
	slices.SortFunc(all, func(x, y Action) int { return cmp.Compare(x.Type.rank(), y.Type.rank()) })
	return slices.Compact(all)
}

// Has reports whether there is an action of the given type.
func (a Actions) Has(t ActionType) bool {
	return slices.ContainsFunc(a, func(action Action) bool { return action.Type == t })
}

// NeedsDrain reports whether workloads must leave the node first.
func (a Actions) NeedsDrain() bool { return a.Has(Reboot) }

// Covers reports whether a node that is prepared for a is also prepared for other.
func (a Actions) Covers(other Actions) bool {
	return a.Has(Reboot) || len(a.With(other...)) == len(a)
}

// Cost returns the actions that put the changes into force.
func Cost(changes []Change) Actions {
	var actions Actions
	for _, change := range changes {
		actions = actions.With(Action{Type: Reboot})
		// Both names count: on ostree hosts /usr/local is a link into /var.
		if isTrustAnchor(change.Path) || isTrustAnchor(change.Entry) {
			actions = actions.With(Action{Type: RefreshTrust})
		}
	}
	return actions
}

func isTrustAnchor(name string) bool {
	return within(name, "/usr/local/share/ca-certificates") || within(name, "/etc/pki/ca-trust/source/anchors")
}
