package change

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// sysctlCost sets the parameters whose value changes, and no others: applying
// all of sysctl.d would undo what the kubelet or a network plug-in has set since
// boot. Only a reboot restores the default of one that is no longer set.
func sysctlCost(before, after Files) (Actions, error) {
	was, errBefore := sysctls(before)
	now, errAfter := sysctls(after)
	if errors.Join(errBefore, errAfter) != nil {
		return unreadable(errBefore, errAfter)
	}
	if !sets.KeySet(now).IsSuperset(sets.KeySet(was)) {
		return Actions{{Type: Reboot}}, nil
	}
	var actions Actions
	for key, value := range now {
		if old, known := was[key]; known && old == value {
			continue
		}
		if !isPlain(key, value) {
			return Actions{{Type: Reboot}}, nil
		}
		actions = actions.With(Action{Type: Sysctl, Name: key})
	}
	return actions, nil
}

// excluded stands for a line "-key", which exempts the key from patterns.
const excluded = "\x00"

// sysctls returns what sysctl.d(5) sets, by path below /proc/sys.
func sysctls(files Files) (map[string]string, error) {
	lines, err := configLines(files, "sysctl.d")
	settings := map[string]string{}
	for _, line := range lines {
		key, value, assigns := strings.Cut(line, "=")
		if !assigns {
			if !strings.HasPrefix(key, "-") {
				continue
			}
			value = excluded
		}
		key = strings.TrimSpace(strings.TrimPrefix(key, "-"))
		// If the first separator is a dot, dots and slashes trade places.
		if i := strings.IndexAny(key, "./"); i >= 0 && key[i] == '.' {
			key = strings.NewReplacer(".", "/", "/", ".").Replace(key)
		}
		if key = strings.TrimPrefix(path.Clean("/"+key), "/"); key != "" {
			settings[key] = strings.TrimSpace(value)
		}
	}
	return settings, err
}

// modulesCost loads new modules. One that is no longer wanted may be in use, or
// have changed the kernel permanently, so only a reboot is sure to remove it.
func modulesCost(before, after Files) (Actions, error) {
	was, errBefore := configLines(before, "modules-load.d")
	now, errAfter := configLines(after, "modules-load.d")
	switch {
	case errors.Join(errBefore, errAfter) != nil:
		return unreadable(errBefore, errAfter)
	case !sets.New(now...).HasAll(was...):
		return Actions{{Type: Reboot}}, nil
	case !sets.New(was...).HasAll(now...):
		waiting, err := unknownSysctls(after)
		if err != nil {
			return unreadable(err)
		}
		return waiting.With(Action{Type: LoadModules}), nil
	default:
		return nil, nil
	}
}

// unknownSysctls sets the configured parameters that the kernel lacks now: a
// module that is about to be loaded may bring them.
func unknownSysctls(files Files) (Actions, error) {
	settings, err := sysctls(files)
	if err != nil {
		return nil, err
	}
	var actions Actions
	for key, value := range settings {
		if !isPlain(key, value) {
			continue
		}
		known, err := files.ReadDir(path.Join("/proc/sys", path.Dir(key)))
		if err != nil {
			return nil, err
		}
		if !slices.Contains(known, path.Base(key)) {
			actions = actions.With(Action{Type: Sysctl, Name: key})
		}
	}
	return actions, nil
}

// isPlain reports whether a setting can be applied by itself. An exclusion takes
// a value away, and a pattern has no name to apply it by.
func isPlain(key, value string) bool { return value != excluded && !strings.ContainsAny(key, "*?[") }

// unreadable returns a reboot if the settings are behind a link that may not be followed.
func unreadable(errs ...error) (Actions, error) {
	for _, err := range errs {
		if err != nil && !isBlocked(err) {
			return nil, err
		}
	}
	return Actions{{Type: Reboot}}, nil
}

// configLines reads one of systemd's *.d directories as systemd does: files in
// the order of their names, each hiding those of the same name further down.
func configLines(files Files, dirName string) ([]string, error) {
	chosen := map[string]string{}
	for _, base := range []string{"/lib", "/usr/lib", "/usr/local/lib", "/run", "/etc"} {
		dir := path.Join(base, dirName)
		names, err := files.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if path.Ext(name) == ".conf" && name[0] != '.' {
				chosen[name] = path.Join(dir, name)
			}
		}
	}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(chosen)) {
		data, err := files.ReadFile(chosen[name])
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for line := range strings.Lines(string(data)) {
			if line = strings.TrimSpace(line); line != "" && line[0] != '#' && line[0] != ';' {
				lines = append(lines, line)
			}
		}
	}
	return lines, nil
}
