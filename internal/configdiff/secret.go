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
	secretWord = `(?:passw(?:or)?d|passphrase|(?:\b|_)(?:pass|pwd)\b|secret|token|credential|\bcreds\b|psk|authorization|\bauth\b|[_-]key\b|` +
		`(?:api|access|account|activation|auth|certificate|client|encryption|license|master|private|shared|signing)[_.-]?key)`

	// Each of these is followed by a secret.
	secretSetting = secretWord + `[\w.-]*["']?[ \t]*[=:]`
	secretFlag    = `\B-[\w-]*` + secretWord + `[\w-]*["']?,?`
	// secretKeyword has no sign after it, so it takes fewer words: the others are common in prose.
	secretKeyword = `(?:(?:^|\s)[\w.-]*(?:passw(?:or)?d|passphrase|(?:[_-]|require|ssh)pass|(?:bind|root)pw)|` +
		`^[ \t]*[\w.-]*(?:secret|token|psk|[_-]key)|\bBearer)`
	loginFlag = `(?:^|[\s"'])(?:-[a-z]*u|--(?:proxy-)?user)`

	// A pair, as in a container's env, has a secret's name and its value in two fields.
	pairName  = `\b(?:name|key)["']?[ \t]*[=:][ \t]*["']?[\w.-]*` + secretWord + `[\w.-]*["']?`
	pairValue = `["']?\bvalue["']?[ \t]*[=:]`

	lineEnd = `[ \t\r]*$`
)

var (
	secretPath = regexp.MustCompile(`(?i)secret|passw|credential|token|private|shadow|kubeconfig|wireguard|/\.ssh/id_|/\.kube/|/\.aws/|` +
		`[/._-]keys?$|[._-]key\.pem$|\.(env|p12|pfx|jks|keytab|netrc|nmconnection)$|` +
		`/(auth|kubelet/config|\.docker/config)\.json$|^/etc/kubernetes/[^/]+\.conf$`)

	// secretBlock finds a secret that goes on over several lines, or has no telling name.
	secretBlock = regexp.MustCompile(`(?im)` + strings.Join([]string{
		`PRIVATE KEY|"auths"`,
		// These read a password from standard input, which may be fed from anywhere.
		`\bchpasswd\b|\|[ \t]*(?:sudo )?passwd\b|passw(?:or)?d\b.*-stdin\b`,
		secretSetting + `[ \t]*(?:[|>][+-]?|"""|'''|\[|.*\\)?` + lineEnd,
		secretFlag + `(?:[ \t]+#.*)?` + lineEnd,
		`(?:` + secretFlag + `|` + secretKeyword + `|` + loginFlag + `)[ \t]*\\` + lineEnd,
		pairName + `(?:[\s,]|#.*)*` + pairValue,
		pairValue + `.*\s*["']?` + pairName,
	}, "|"))

	// secretValue has what comes before a secret in its group.
	secretValue = regexp.MustCompile(`(?i)(` + strings.Join([]string{
		secretSetting + `[ \t]*`,
		secretFlag + `(?:[ \t]+|,)`,
		secretKeyword + `[ \t]+`,
		// A user that is a number is followed by a group.
		loginFlag + `[ \t="',]*[a-z_$][^\s:]*:`,
	}, "|") + `).+`)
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
	line = secretValue.ReplaceAllString(line, "${1}"+mask)
	line = passwordHash.ReplaceAllLiteralString(line, mask)
	return userInfo.ReplaceAllStringFunc(line, func(found string) string {
		// An image's digest follows an @ too, but only credentials make for a second one.
		if strings.HasSuffix(found, "@sha256:") && strings.Count(found, "@") == 1 {
			return found
		}
		return mask + found[strings.LastIndex(found, "@"):]
	})
}
