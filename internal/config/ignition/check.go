package ignition

import (
	"fmt"
	"io"
	"path"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/coreos/ignition/v2/config/shared/errors"
	"github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/coreos/ignition/v2/config/validate"
	"github.com/coreos/vcontext/report"
	vvalidate "github.com/coreos/vcontext/validate"
)

const maxNameLength = 255

// unitName is the syntax of systemd.unit(5). The library checks only the suffix.
var unitName = regexp.MustCompile(`^[\w:.\\-]+(@[\w:.\\@-]*)?` +
	`\.(service|socket|device|mount|automount|swap|target|path|timer|slice|scope)$`)

// IsUnitName reports whether systemd takes a name for that of a unit, template or instance.
func IsUnitName(name string) bool { return len(name) <= maxNameLength && unitName.MatchString(name) }

// IsDropinName reports whether systemd reads a drop-in of this name.
func IsDropinName(name string) bool {
	return len(name) <= maxNameLength && strings.HasSuffix(name, ".conf") &&
		!strings.Contains(name, "/") && !strings.ContainsFunc(name, unicode.IsControl)
}

// checkEntries runs Machinist's checks, then the library's. The first fault at
// a path is the one reported.
func checkEntries(config *types.Config, found *findings) {
	checkFiles(config.Storage.Files, found)
	for i, d := range config.Storage.Directories {
		checkMode(d.Mode, element("storage.directories", i), found)
	}
	checkPaths(*config, found)
	checkUnits(config.Systemd.Units, found)
	for i, u := range config.Passwd.Users {
		if u.Name == "" {
			found.addf(element("passwd.users", i)+".name", "is required")
		}
	}
	for i, g := range config.Passwd.Groups {
		if g.Name == "" {
			found.addf(element("passwd.groups", i)+".name", "is required")
		}
	}
	addReport(vvalidate.Validate(*config, "json"), found)
}

func checkFiles(files []types.File, found *findings) {
	room := MaxContentsSize
	for i := range files {
		f, at := &files[i], element("storage.files", i)
		checkMode(f.Mode, at, found)
		if room >= 0 {
			size, fault := decode(io.Discard, f.Contents, room)
			if room -= size; fault == nil {
				continue
			}
			found.addf(at+".contents."+fault.Path, "%s", fault.Cause)
		}
		// Later checks have nothing to add, and must not decompress any more.
		f.Contents = types.Resource{Source: new(emptySource)}
	}
}

func checkMode(mode *int, entry string, found *findings) {
	if mode == nil || *mode >= 0 && *mode <= 0o777 {
		return
	}
	cause := "must be from 0 to 0777; setuid, setgid and sticky bits are not supported"
	if meant, err := strconv.ParseUint(strconv.Itoa(*mode), 8, 9); err == nil {
		cause = fmt.Sprintf("%d is decimal for %#o, which is above 0777; write %#o in YAML or %d in JSON", *mode, *mode, meant, meant)
	}
	found.addf(entry+".mode", "%s", cause)
}

func checkPaths(config types.Config, found *findings) {
	files := map[string]bool{}
	for _, f := range config.Storage.Files {
		files[f.Path] = f.Path != ""
	}
	EachNode(config, func(kind string, i int, n types.Node) {
		at := element("storage."+kind, i) + ".path"
		switch {
		case strings.ContainsFunc(n.Path, unicode.IsControl):
			found.addf(at, "contains a control character")
		case len(n.Path) > 4095:
			found.addf(at, "is longer than 4095 bytes")
		case n.Path == "/":
			found.addf(at, "must not be the root directory")
		case n.Path == "":
			found.addf(at, "is required")
		case !path.IsAbs(n.Path):
			found.addf(at, "is relative; give the absolute path, from /")
		case path.Clean(n.Path) != n.Path:
			found.addf(at, "is not in its simplest form; write %q", path.Clean(n.Path))
		default:
			for i, c := range n.Path {
				if c == '/' && files[n.Path[:i]] {
					found.addf(at, "lies below %q, which is a file", n.Path[:i])
				}
			}
		}
	})
}

func checkUnits(units []types.Unit, found *findings) {
	for i, u := range units {
		at := element("systemd.units", i)
		if !IsUnitName(u.Name) {
			found.addf(at+".name", `is not a valid unit name: that has up to 255 letters, digits and :_.@\-, and ends in a type such as .service`)
		}
		for j, d := range u.Dropins {
			if !IsDropinName(d.Name) {
				found.addf(element(at+".dropins", j)+".name", "must be a plain file name that ends in .conf")
			}
		}
	}
}

func checkRepeats(config types.Config, found *findings) {
	addReport(vvalidate.ValidateCustom(config, "json", validate.ValidateDups), found)
}

// addReport takes over the library's errors, apart from the text of those
// that may quote what they stumbled on.
func addReport(r report.Report, found *findings) {
	for _, entry := range r.Entries {
		if !entry.Kind.IsFatal() {
			continue
		}
		var at string
		for _, step := range entry.Context.Path {
			if i, ok := step.(int); ok {
				at = element(at, i)
			} else {
				at = child(at, fmt.Sprint(step))
			}
		}
		cause := entry.Message
		switch {
		case cause == errors.ErrOverwriteAndNilSource.Error():
			if found.sourceLost(strings.TrimSuffix(at, ".overwrite")) {
				continue
			}
			cause = "is true, but the file has no contents.source; give one, or drop overwrite"
		case cause == errors.ErrDuplicate.Error():
			cause = "is a duplicate: an earlier entry has that path or name; join the two, or remove one"
		case strings.HasSuffix(at, ".source"):
			cause = "is not a valid data URL: check its media type, and percent-encode spaces, line breaks and other special characters"
		case strings.HasSuffix(at, ".contents") && strings.Contains(cause, "line too long"):
			cause = "has a line that is too long for Ignition; continue it with a backslash"
		case strings.HasSuffix(at, ".contents"):
			cause = "is not a valid unit file: each line must be a [Section], a Key=Value or a comment"
		}
		found.addf(at, "%s", cause)
	}
}
