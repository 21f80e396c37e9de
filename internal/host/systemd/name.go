package systemd

import (
	"fmt"
	"path"
	"strings"

	"github.com/machinist-dev/machinist/internal/config/ignition"
)

// unitName is a plain name (a.service), a template (a@.service) or an instance (a@b.service).
type unitName string

func (n unitName) valid() bool { return ignition.IsUnitName(string(n)) }

func (n unitName) suffix() string { return path.Ext(string(n)) }

func (n unitName) stem() string { return strings.TrimSuffix(string(n), n.suffix()) }

func (n unitName) prefix() string {
	prefix, _, _ := strings.Cut(n.stem(), "@")
	return prefix
}

func (n unitName) instance() string {
	_, instance, _ := strings.Cut(n.stem(), "@")
	return instance
}

func (n unitName) isPlain() bool { return !strings.Contains(string(n), "@") }

func (n unitName) isTemplate() bool { return !n.isPlain() && n.instance() == "" }

// withInstance returns another instance of the same template. A plain name stays as it is.
func (n unitName) withInstance(instance string) unitName {
	if n.isPlain() {
		return n
	}
	return unitName(n.prefix() + "@" + instance + n.suffix())
}

func (n unitName) template() unitName { return n.withInstance("") }

func (n unitName) subject() string { return fmt.Sprintf("unit %q", string(n)) }

// expand replaces the specifiers that derive from the unit's name. Any other
// stays, and makes the result an invalid name.
func (n unitName) expand(text string) unitName {
	prefix := n.prefix()
	return unitName(strings.NewReplacer(
		"%n", string(n), "%N", n.stem(), "%p", prefix, "%i", n.instance(),
		"%j", prefix[strings.LastIndex(prefix, "-")+1:],
	).Replace(text))
}
