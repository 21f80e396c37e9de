package change

import (
	"io/fs"
	"path"
	"reflect"

	"github.com/coreos/ignition/v2/config/v3_5/types"
)

// files are a config's entries by path, as the Files of a host that has no others.
type files map[string]Entry

func filesOf(entries []Entry, units []types.Unit) files {
	for _, unit := range units {
		// An explicit "mask: false" takes the host's own mask away.
		if entry := UnitEntry(unit); entry.Kind != Absent || unit.Mask != nil {
			entries = append(entries, entry)
		}
		for _, dropin := range unit.Dropins {
			entries = append(entries, DropinEntry(unit, dropin))
		}
	}
	f := files{}
	for _, entry := range entries {
		f[entry.Path] = entry
	}
	return f
}

func (f files) changesTo(other files) []Change {
	var changes []Change
	for name, entry := range other {
		if !reflect.DeepEqual(f[name], entry) {
			changes = append(changes, changeOf(name, entry.Unit))
		}
	}
	for name, entry := range f {
		if _, kept := other[name]; !kept {
			changes = append(changes, changeOf(name, entry.Unit))
		}
	}
	return changes
}

func (f files) ReadDir(dir string) ([]string, error) {
	var names []string
	for name := range f {
		if path.Dir(name) == dir {
			names = append(names, path.Base(name))
		}
	}
	return names, nil
}

// ReadFile answers for contents that only the host knows as for a link that may
// not be followed, which a policy takes for the worst.
func (f files) ReadFile(name string) ([]byte, error) {
	switch entry := f[name]; {
	case entry.Kind == Symlink || entry.KeepContents:
		return nil, &BlockedError{Path: name, Reason: "only the host knows its contents"}
	case entry.Kind == File:
		return entry.Contents, nil
	default:
		return nil, fs.ErrNotExist
	}
}

func changeOf(name, unit string) Change {
	return Change{Origin: Origin{Entry: name, Unit: unit}, Path: name}
}

func isKubeletSettings(c Change) bool {
	return path.Dir(c.Entry) == KubeletConfigDir
}
