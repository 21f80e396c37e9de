package users

import (
	"path"

	"github.com/machinist-dev/machinist/internal/config/change"
)

// FollowMoves returns the record with each path where it is now, in case somebody
// has moved a home, or a directory above it, and left a link. Otherwise the keys
// that Machinist added there would pass for the user's own, and never be revoked.
func (r Record) FollowMoves(view change.View) (Record, error) {
	if r.Empty() {
		return r, nil
	}
	keyFiles, originals := map[string]KeyFile{}, map[string]change.Node{}
	for name, k := range r.KeyFiles {
		// No link inside a home is followed, because the user decides what is there.
		home, err := change.FollowIfSafe(view, path.Dir(path.Dir(name)), change.Directory)
		if err != nil {
			return r, err
		}
		keyFiles[path.Join(home, keyDirName, keyFileName)] = k
	}
	for name, original := range r.Originals {
		parent, err := change.FollowIfSafe(view, path.Dir(name), change.Directory)
		if err != nil {
			return r, err
		}
		originals[path.Join(parent, path.Base(name))] = original
	}
	r.KeyFiles, r.Originals = keyFiles, originals
	return r, nil
}
