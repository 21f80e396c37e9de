package ignition

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/coreos/ignition/v2/config/validate"
	"github.com/coreos/vcontext/report"
	vvalidate "github.com/coreos/vcontext/validate"
)

// MaxLinks bounds storage.links, which the library compares with every other entry.
const MaxLinks = 1000

// unitName is systemd's alphabet for units. The library checks only the suffix.
var unitName = regexp.MustCompile(`^[A-Za-z0-9:_.@\\-]{1,255}$`)

// checkEntries runs Machinist's checks, then the library's. The first fault at
// a path is the one reported.
func checkEntries(config *types.Config, found *findings) {
	if len(config.Storage.Links) > MaxLinks {
		found.addf("storage.links", "has %d entries; the limit is %d", len(config.Storage.Links), MaxLinks)
		config.Storage.Links = nil
	}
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
		if room < 0 {
			continue
		}
		data, fault := decode(f.Contents, room)
		room -= len(data)
		if fault != nil {
			found.addf(at+".contents."+fault.Path, "%s", fault.Cause)
			// The library has nothing to add.
			f.Contents = types.Resource{Source: new(emptySource)}
		}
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
		files[f.Path] = true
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
		case path.IsAbs(n.Path):
			for dir := path.Dir(n.Path); dir != "/"; dir = path.Dir(dir) {
				if files[dir] {
					found.addf(at, "lies below %q, which is a file", dir)
				}
			}
		}
	})
}

func checkUnits(units []types.Unit, found *findings) {
	for i, u := range units {
		at := element("systemd.units", i)
		if !unitName.MatchString(u.Name) {
			found.addf(at+".name", `must be 1 to 255 letters, digits and characters of :_.@\-`)
		}
		for j, d := range u.Dropins {
			if len(d.Name) > 255 || strings.Contains(d.Name, "/") || strings.ContainsFunc(d.Name, unicode.IsControl) {
				found.addf(element(at+".dropins", j)+".name", "must be a plain file name")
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
