package plan

import (
	"cmp"
	"path"
	"slices"

	"github.com/machinist-dev/machinist/internal/kubeletconfig"
)

// KubeletSettings combines the settings that a config's entries hold, by the order of their paths.
func KubeletSettings(entries []Entry) (kubeletconfig.Settings, error) {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool {
		return e.Kind != File || path.Dir(e.Path) != KubeletConfigDir
	})
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Path, b.Path) })
	var wanted kubeletconfig.Settings
	for _, entry := range entries {
		settings, err := kubeletconfig.Parse(entry.Contents)
		if err != nil {
			return nil, RefuseConfig(subjectOf(entry.Path), "%v", err)
		}
		wanted = kubeletconfig.Merge(wanted, settings)
	}
	return wanted, nil
}
