package configdiff

import (
	"bytes"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/machinist-dev/machinist/internal/plan"
)

const (
	mask = "<masked>"
	// secretWord is in the name of a setting whose value is secret.
	secretWord = `(?:passw(?:or)?d|passphrase|(?:\b|_)pass\b|secret|token|credential|psk|authorization|\bauth\b|` +
		`(?:api|access|private|preshared|auth|client|license)[_.-]?key)`
)

var (
	secretPath = regexp.MustCompile(`(?i)secret|passw|credential|token|private|shadow|kubeconfig|wireguard|/\.ssh/id_|/\.kube/|/\.aws/|` +
		`[/._-]keys?$|[._-]key\.pem$|\.(env|p12|pfx|jks|keytab|netrc|nmconnection)$|` +
		`/(auth|kubelet/config|\.docker/config)\.json$|^/etc/kubernetes/[^/]+\.conf$`)

	// secretBlock finds a secret that goes on over several lines, or has no telling name.
	secretBlock = regexp.MustCompile(`(?im)PRIVATE KEY|"auths"|` + secretWord + `[\w.-]*["']?[ \t]*[=:][ \t]*(?:[|>][+-]?|"""|'''|\[|.*\\)?[ \t\r]*$`)

	// secretValue has what comes before a secret in its first group that matches.
	secretValue = regexp.MustCompile(`(?i)(` + secretWord + `[\w.-]*["']?\s*[=:][ \t]*).+|` +
		`((?:--[\w-]*` + secretWord + `[\w-]*|^\s*password|\bBearer)[ \t]+).+`)
	passwordHash = regexp.MustCompile(`\$(?:[1567y]|2[abxy]?|gy|apr1|argon2\w*)\$[\w./$=,+-]{8,}|grub\.pbkdf2\.\S+`)
	// userInfo also finds a proxy's with no scheme, and an iSCSI target's.
	userInfo = regexp.MustCompile(`[\w.%~+-]+:\S+@(?:sha256:)?`)
)

// whySecret says why a file may not be shown at all, or nothing. closed has the
// directories that the config keeps other users out of.
func whySecret(entry plan.Entry, closed sets.Set[string]) string {
	// These have mode 0600 whatever they hold, and only one setting can be secret.
	isKubelets := path.Dir(entry.Path) == plan.KubeletConfigDir && !bytes.Contains(entry.Contents, []byte("staticPodURLHeader"))
	switch mode := ptr.Deref(entry.Mode, 0o644); {
	case entry.Kind != plan.File:
		return ""
	case mode&0o004 == 0 && !isKubelets:
		return fmt.Sprintf("mode %04o", mode)
	case slices.ContainsFunc(slices.Collect(plan.Parents(entry.Path)), closed.Has):
		return "its directory's mode"
	case secretPath.MatchString(entry.Path):
		return "its path"
	case secretBlock.Match(entry.Contents):
		return "they look secret"
	default:
		return ""
	}
}

// maskLine hides the secrets in a line of text that is otherwise fit to be shown.
func maskLine(line string) string {
	line = secretValue.ReplaceAllString(line, "${1}${2}"+mask)
	line = passwordHash.ReplaceAllLiteralString(line, mask)
	return userInfo.ReplaceAllStringFunc(line, func(found string) string {
		// An image's digest follows an @ too, but only credentials make for a second one.
		if strings.HasSuffix(found, "@sha256:") && strings.Count(found, "@") == 1 {
			return found
		}
		return mask + found[strings.LastIndex(found, "@"):]
	})
}
