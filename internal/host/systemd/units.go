package systemd

import (
	"errors"
	"maps"
	"slices"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	"k8s.io/utils/ptr"

	"github.com/machinist-dev/machinist/internal/ignition"
	"github.com/machinist-dev/machinist/internal/plan"
)

// PutUnits lays units over a tree: their files, drop-ins and masks, and then the
// links that enable them. A unit with no contents is one that the tree already has.
func PutUnits(tree *plan.Tree, units []types.Unit) error {
	in := installer{tree: tree, explicit: map[unitName]bool{}, links: map[string]plan.Entry{}}
	for _, u := range units {
		if err := blame(u, putFiles(tree, u)); err != nil {
			return err
		}
		if u.Enabled != nil {
			in.explicit[unitName(u.Name)] = true
		}
	}
	// Disabling goes first, so that another unit can take over an alias.
	for _, u := range units {
		if !ptr.Deref(u.Enabled, true) {
			if err := blame(u, in.visit(unitName(u.Name), in.disable)); err != nil {
				return err
			}
		}
	}
	for _, u := range units {
		// A mask beats enablement, which a merged config inherits from earlier inputs.
		if ptr.Deref(u.Enabled, false) && !ptr.Deref(u.Mask, false) {
			if err := blame(u, in.visit(unitName(u.Name), in.enable)); err != nil {
				return err
			}
		}
	}
	return tree.Put(slices.Collect(maps.Values(in.links))...)
}

// blame turns a path that cannot be followed into the refusal of a unit.
func blame(u types.Unit, err error) error {
	if blocked, ok := errors.AsType[*plan.BlockedError](err); ok {
		return plan.RefuseHost(unitName(u.Name).subject(), "%v", blocked)
	}
	return err
}

func putFiles(tree *plan.Tree, u types.Unit) error {
	name := unitName(u.Name)
	if !name.valid() {
		return plan.RefuseConfig(name.subject(), "not a valid unit name")
	}
	var entries []plan.Entry
	switch main := plan.UnitEntry(u); {
	case main.Kind != plan.Absent:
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
			return plan.RefuseConfig(name.subject(), "drop-in %q must be a file name that ends in .conf", dropin.Name)
		}
		entries = append(entries, plan.DropinEntry(u, dropin))
	}
	return tree.Put(entries...)
}
