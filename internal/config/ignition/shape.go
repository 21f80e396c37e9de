package ignition

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/machinist-dev/machinist/internal/kube/message"
)

// The limits on lists.
const (
	// MaxEntries bounds any list.
	MaxEntries = 10_000
	// MaxLinks bounds storage.links, which the library compares with every other entry.
	MaxLinks = 1000
	// MaxAccounts bounds passwd.users and passwd.groups.
	MaxAccounts = 1000
)

func maxLength(list string) int {
	switch list {
	case "storage.links":
		return MaxLinks
	case "passwd.users", "passwd.groups":
		return MaxAccounts
	}
	return MaxEntries
}

// shape compares a JSON document with the Go type of its Ignition version.
// encoding/json cannot: it stops at the first mismatch, gives no list index,
// and either ignores all unknown keys or refuses the harmless ones too.
type shape struct {
	*findings
	version string
}

// conform returns what of value fits t. The rest is reported, unless it is
// blank. A list keeps a null in place of a lost entry, so that later faults
// name the index that the user sees.
func (s shape) conform(value any, t reflect.Type, path string) any {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch v := value.(type) {
	case nil:
	case map[string]any:
		if t.Kind() == reflect.Struct {
			return s.conformObject(v, t, path)
		}
	case []any:
		if t.Kind() == reflect.Slice {
			return s.conformList(v, t.Elem(), path)
		}
	case json.Number:
		if _, err := strconv.Atoi(v.String()); err == nil && t.Kind() == reflect.Int {
			return v
		}
	default:
		if reflect.TypeOf(v).Kind() == t.Kind() {
			return v
		}
	}
	if !isBlank(value) {
		s.addf(path, "must be %s%s", describe(t), typeHint(generalise(path)))
	}
	return nil
}

func (s shape) conformList(list []any, t reflect.Type, path string) []any {
	if limit := maxLength(generalise(path)); len(list) > limit {
		s.addf(path, "has %d entries; the limit is %d", len(list), limit)
		return nil
	}
	for i, value := range list {
		list[i] = nil
		if !isBlank(value) {
			list[i] = s.conform(value, t, element(path, i))
		}
		if list[i] == nil {
			s.settled[element(path, i)] = true
		}
	}
	return list
}

func (s shape) conformObject(object map[string]any, t reflect.Type, path string) map[string]any {
	fields := reflect.VisibleFields(t)
	kept := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		value, at := object[key], child(path, message.Key(key))
		// Ignition's own parser ignores case, so manifests that rely on it exist.
		i := slices.IndexFunc(fields, func(f reflect.StructField) bool { return !f.Anonymous && strings.EqualFold(JSONName(f), key) })
		if cause := refusal(generalise(at)); cause != "" {
			if !isBlank(value) && value != false {
				s.addf(at, "%s", cause)
			}
			continue
		}
		switch {
		case i >= 0 && kept[JSONName(fields[i])] != nil:
			s.addf(at, "is given twice, in different case")
		case i >= 0:
			kept[JSONName(fields[i])] = s.conform(value, fields[i].Type, at)
		case !isBlank(value) && !isLeftover(key, value):
			s.addf(at, "is not a field of Ignition %s%s", s.version, hint(generalise(at), t))
		}
	}
	return kept
}

// isLeftover reports whether a key of 2.x says only what 3.x takes for granted.
func isLeftover(key string, value any) bool {
	return strings.EqualFold(key, "filesystem") && value == "root"
}

// JSONName returns the key under which a field appears in JSON.
func JSONName(f reflect.StructField) string {
	name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	return name
}

// isBlank reports whether a value holds nothing but nulls and empty strings.
func isBlank(value any) bool {
	hasContent := func(v any) bool { return !isBlank(v) }
	switch v := value.(type) {
	case map[string]any:
		return !slices.ContainsFunc(slices.Collect(maps.Values(v)), hasContent)
	case []any:
		return !slices.ContainsFunc(v, hasContent)
	default:
		return v == nil || v == ""
	}
}

func fieldNames(t reflect.Type) string {
	var keys []string
	for _, f := range reflect.VisibleFields(t) {
		if !f.Anonymous {
			keys = append(keys, JSONName(f))
		}
	}
	return strings.Join(keys, ", ")
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Struct:
		return fmt.Sprintf("an object (%s)", fieldNames(t))
	case reflect.Slice:
		return "a list"
	case reflect.Int:
		return "a whole number, without quotes"
	case reflect.Bool:
		return "true or false, without quotes"
	default:
		return "a string"
	}
}

var listIndex = regexp.MustCompile(`\[\d+\]`)

// generalise turns "storage.Files[2].mode" into "storage.files.mode".
func generalise(path string) string {
	return strings.ToLower(listIndex.ReplaceAllString(path, ""))
}

// refusal says why a section must stay empty, if it must.
func refusal(path string) string {
	switch path {
	case "storage.disks", "storage.filesystems", "storage.raid", "storage.luks":
		return "cannot be applied to a running node; set up storage when the machine is provisioned"
	case "storage.files.append":
		return "cannot be repeated or undone on a running node; give the whole file in contents, or use a drop-in file"
	case "ignition.config.merge", "ignition.config.append", "ignition.config.replace":
		return "is not followed; put the other config in a MachineConfig of its own"
	case "networkd":
		return "is not supported; write the units to /etc/systemd/network with storage.files"
	}
	return ""
}

// typeHint gives the likely mend for a value of the wrong type.
func typeHint(path string) string {
	switch path {
	case "storage.files.mode", "storage.directories.mode":
		return ", such as 0644 in YAML or 420 in JSON"
	case "storage.files.contents":
		return "; put the text in source, as a data: URL"
	}
	return ""
}

// hint gives the likely mend for an unknown key.
func hint(path string, t reflect.Type) string {
	switch path {
	case "storage.files.contents.inline", "storage.files.contents.local":
		return "; it is Butane: use source with a data: URL"
	case "storage.files.filesystem", "storage.directories.filesystem", "storage.links.filesystem":
		return " that can be applied: only the filesystem root is known; give the full path"
	case "systemd.units.enable":
		return "; use enabled"
	case "storage.systemd", "storage.passwd", "systemd.storage", "systemd.passwd", "ignition.storage", "ignition.systemd", "ignition.passwd":
		return "; move it up, next to ignition"
	case "files", "directories", "links":
		return "; move it down, into storage"
	case "units":
		return "; move it down, into systemd"
	case "storage.files.source", "storage.files.compression", "storage.files.verification":
		return "; move it down, into contents"
	case "storage.files.contents.mode", "storage.files.contents.path", "storage.files.contents.overwrite":
		return "; move it up, next to contents"
	case "passwd.users.ssh_authorized_keys", "passwd.users.password_hash", "storage.trees", "variant":
		return "; it is Butane: run butane on the file, or use Ignition's field"
	case "passwd.users.create":
		return " that can be applied; move its fields up to the user"
	case "kernelarguments", "osimageurl", "extensions", "fips", "kerneltype":
		return "; move it up, next to config"
	}
	return "; check its spelling and indentation, and ignition.version: the fields here are " + fieldNames(t)
}
