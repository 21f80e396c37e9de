package change

import (
	"cmp"
	"path"
	"slices"

	"github.com/machinist-dev/machinist/internal/config/kubelet"
)

// KubeletSettings combines the settings that a config's entries hold, by the order of their paths.
func KubeletSettings(entries []Entry) (kubelet.Settings, error) {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool {
		return e.Kind != File || path.Dir(e.Path) != KubeletConfigDir
	})
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Path, b.Path) })
	var wanted kubelet.Settings
	for _, entry := range entries {
		settings, err := kubelet.Parse(entry.Contents)
		if err != nil {
			return nil, RefuseConfig(subjectOf(entry.Path), "%v", err)
		}
		wanted = kubelet.Merge(wanted, settings)
	}
	return wanted, nil
}
