package systemd

import (
	"errors"
	"maps"
	"slices"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	"k8s.io/utils/ptr"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/config/ignition"
)

// PutUnits lays units over a tree: their files, drop-ins and masks, and then the
// links that enable them. A unit with no contents is one that the tree already has.
func PutUnits(tree *change.Tree, units []types.Unit) error {
	in := installer{tree: tree, explicit: map[unitName]bool{}, links: map[string]change.Entry{}}
	for _, u := range units {
		if err := refuseBlocked(u, putFiles(tree, u)); err != nil {
			return err
		}
		if u.Enabled != nil {
			in.explicit[unitName(u.Name)] = true
		}
	}
	// Disabling goes first, so that another unit can take over an alias.
	for _, u := range units {
		if !ptr.Deref(u.Enabled, true) {
			if err := refuseBlocked(u, in.visit(unitName(u.Name), in.disable)); err != nil {
				return err
			}
		}
	}
	for _, u := range units {
		// A mask beats enablement, which a merged config inherits from earlier inputs.
		if ptr.Deref(u.Enabled, false) && !ptr.Deref(u.Mask, false) {
			if err := refuseBlocked(u, in.visit(unitName(u.Name), in.enable)); err != nil {
				return err
			}
		}
	}
	return tree.Put(slices.Collect(maps.Values(in.links))...)
}

// refuseBlocked turns a path that cannot be followed into the refusal of a unit.
func refuseBlocked(u types.Unit, err error) error {
	if blocked, ok := errors.AsType[*change.BlockedError](err); ok {
		return change.RefuseHost(unitName(u.Name).subject(), "%v", blocked)
	}
	return err
}

func putFiles(tree *change.Tree, u types.Unit) error {
	name := unitName(u.Name)
	if !name.valid() {
		return change.RefuseConfig(name.subject(), "not a valid unit name")
	}
	var entries []change.Entry
	switch main := change.UnitEntry(u); {
	case main.Kind != change.Absent:
		entries = append(entries, main)
	case u.Mask != nil:
		if file, err := loadFrom(tree, name, main.Path); err != nil {
			return err
		} else if file.masked {
			entries = append(entries, main)
		}
	}
	for _, dropin := range u.Dropins {
		if !ignition.IsDropinName(dropin.Name) {
			return change.RefuseConfig(name.subject(), "drop-in %q must be a file name that ends in .conf", dropin.Name)
		}
		entries = append(entries, change.DropinEntry(u, dropin))
	}
	return tree.Put(entries...)
}
