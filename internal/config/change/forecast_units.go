package change

import (
	"strings"

	"k8s.io/utils/ptr"
)

// linksDir stands for the links that enable a unit, whose paths may depend on the host.
const linksDir = "/etc/systemd/system"

// enablement is what a config says that bears on those links.
type enablement struct {
	stated, enabled, masked bool
	install                 string
}

// unitChanges returns a change for each unit whose links may differ.
func unitChanges(before, after Config) []Change {
	was, now := enablements(before), enablements(after)
	var changes []Change
	for _, units := range []map[string]enablement{was, now} {
		for name := range units {
			if was[name] != now[name] {
				changes = append(changes, changeOf(linksDir, name))
			}
		}
	}
	return changes
}

func enablements(config Config) map[string]enablement {
	section := func(contents *string) string {
		_, rest, _ := strings.Cut(ptr.Deref(contents, ""), "[Install]")
		return rest
	}
	units := map[string]enablement{}
	for _, unit := range config.Ignition.Systemd.Units {
		if unit.Enabled == nil {
			continue
		}
		sections := []string{section(unit.Contents)}
		for _, dropin := range unit.Dropins {
			sections = append(sections, section(dropin.Contents))
		}
		units[unit.Name] = enablement{
			stated: true, enabled: *unit.Enabled, masked: ptr.Deref(unit.Mask, false), install: strings.Join(sections, ""),
		}
	}
	return units
}
