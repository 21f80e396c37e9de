package ignition

import (
	"path"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	"k8s.io/utils/ptr"
)

// legacyConfig is Ignition 2.0 to 2.2. Once the refused sections and the key
// "filesystem" are set aside, it differs from 3.x in one key and in defaults.
type legacyConfig struct {
	Ignition types.Ignition `json:"ignition"`
	Passwd   types.Passwd   `json:"passwd"`
	Storage  types.Storage  `json:"storage"`
	Systemd  struct {
		Units []legacyUnit `json:"units"`
	} `json:"systemd"`
}

type legacyUnit struct {
	types.Unit
	// Enable is the old form of Enabled, and cannot disable.
	Enable bool `json:"enable"`
}

// translate keeps every entry at its index.
func (old legacyConfig) translate() types.Config {
	config := types.Config{Passwd: old.Passwd, Storage: old.Storage}
	for i := range config.Storage.Files {
		f := &config.Storage.Files[i]
		// In 2.x a file without a source is an empty file.
		if ptr.Deref(f.Contents.Source, "") == "" {
			f.Contents.Source, f.Contents.Compression = new(emptySource), nil
		}
	}
	EachNode(config, func(_ string, _ int, n *types.Node) {
		if path.IsAbs(n.Path) {
			n.Path = path.Clean(n.Path)
		}
	})
	for _, u := range old.Systemd.Units {
		if u.Enable && u.Enabled == nil {
			u.Enabled = new(true)
		}
		// 2.x cannot tell false or empty from unset, so neither overrides anything.
		if !ptr.Deref(u.Mask, false) {
			u.Mask = nil
		}
		if ptr.Deref(u.Contents, "") == "" {
			u.Contents = nil
		}
		config.Systemd.Units = append(config.Systemd.Units, u.Unit)
	}
	return config
}

// resolveRepeats lets the last of several entries win, except that a unit's
// drop-ins and a user's keys add up.
func resolveRepeats(config *types.Config) {
	config.Storage.Files = fold(config.Storage.Files, last)
	config.Storage.Directories = fold(config.Storage.Directories, last)
	config.Storage.Links = fold(config.Storage.Links, last)
	config.Systemd.Units = fold(config.Systemd.Units, func(earlier, later types.Unit) types.Unit {
		later.Dropins = append(earlier.Dropins, later.Dropins...)
		return later
	})
	for i := range config.Systemd.Units {
		config.Systemd.Units[i].Dropins = fold(config.Systemd.Units[i].Dropins, last)
	}
	config.Passwd.Users = fold(config.Passwd.Users, overlay)
	config.Passwd.Groups = fold(config.Passwd.Groups, overlay)
}

func last[E any](_, later E) E { return later }
