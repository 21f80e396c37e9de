package diff

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/config/kernelargs"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

// Detail is how much a diff shows.
type Detail int

// The levels of Detail. The zero value is safe in a log.
const (
	// Names shows what changes, but no contents, SSH keys or values of kernel arguments.
	Names Detail = iota
	// Contents shows those too, apart from password hashes and files that others may not read.
	Contents
	// Secrets shows all but binary contents.
	Secrets
)

// cryptHash is a password hash in the format of crypt(5) or GRUB. A shell script may escape its dollar signs.
var cryptHash = regexp.MustCompile(`\$(?:[13567y]|2[abxy]?|gy|md5|sha1|apr1|scrypt|(?:argon2|pbkdf2)[\w-]*)\\?[$,][\w./$=,+\\-]{8,}|grub\.pbkdf2\.\S+`)

// whyPrivate says what keeps other users from reading a file, or returns "". closed has
// the directories that the config keeps them out of.
func whyPrivate(entry change.Entry, closed sets.Set[string]) string {
	switch mode := ptr.Deref(entry.Mode, 0o644); {
	case entry.Kind != change.File:
		return ""
	case mode&0o004 == 0:
		return fmt.Sprintf("mode %04o", mode)
	case slices.ContainsFunc(slices.Collect(change.Parents(entry.Path)), closed.Has):
		return "its directory's mode"
	default:
		return ""
	}
}

// maskLine returns what may be shown of one line of a part.
func (d Detail) maskLine(id partID, line string, valueWords []string) string {
	field, _, _ := strings.Cut(line, ": ")
	isAccount := id.kind == kindUser || id.kind == kindGroup
	switch {
	case d == Secrets:
		return line
	case isAccount && field == "passwordHash", isAccount && field == "sshAuthorizedKeys" && d == Names:
		return field + ": " + message.Mask
	case d == Names && slices.Contains(valueWords, line):
		return message.Mask
	case id == partID{kindSetting, kernelArguments} && d == Names:
		return kernelargs.Masked(line)
	case id == partID{kindSetting, extensionsImage} && d == Names:
		// Nothing checks this field, so it may hold a registry's login.
		return message.Mask
	default:
		return cryptHash.ReplaceAllLiteralString(line, message.Mask)
	}
}
