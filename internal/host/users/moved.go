package users

import (
	"path"

	"github.com/machinist-dev/machinist/internal/plan"
)

// FollowMoves returns the record with each path where it is now, in case somebody
// has moved a home, or a directory above it, and left a link. Otherwise the keys
// that Machinist added there would pass for the user's own, and never be revoked.
func (r Record) FollowMoves(view plan.View) (Record, error) {
	if r.Empty() {
		return r, nil
	}
	keyFiles, originals := map[string]KeyFile{}, map[string]plan.Node{}
	for name, k := range r.KeyFiles {
		// No link inside a home is followed, because the user decides what is there.
		home, err := plan.FollowIfSafe(view, path.Dir(path.Dir(name)), plan.Directory)
		if err != nil {
			return r, err
		}
		keyFiles[path.Join(home, keyDirName, keyFileName)] = k
	}
	for name, original := range r.Originals {
		parent, err := plan.FollowIfSafe(view, path.Dir(name), plan.Directory)
		if err != nil {
			return r, err
		}
		originals[path.Join(parent, path.Base(name))] = original
	}
	r.KeyFiles, r.Originals = keyFiles, originals
	return r, nil
}
