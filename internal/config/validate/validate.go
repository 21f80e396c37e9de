// Package validate checks objects for the command line and the webhook. It uses the
// renderer's own checks, so that the three cannot disagree.
package validate

import (
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/machinist-dev/machinist/internal/config/field"
)

// Finding is an error or a warning about one field. Its Path starts at the object's root.
type Finding = field.Error

// Report is the result of checking an object. The object is refused if there is any error.
type Report struct {
	Errors, Warnings field.Errors
}

// Err returns the errors as one, or nil.
func (r Report) Err() error {
	if len(r.Errors) == 0 {
		return nil
	}
	return r.Errors
}

// addError adds an error whose lines each read "field: cause".
func (r *Report) addError(err error) {
	if err == nil {
		return
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		path, cause, _ := strings.Cut(line, ": ")
		r.Errors.Addf(path, "%s", cause)
	}
}

func (r *Report) warnNoEffect(paths ...string) {
	for _, path := range paths {
		r.Warnings.Addf(path, "has no effect outside OpenShift")
	}
}

// checkOneOf accepts an empty value as unset.
func (r *Report) checkOneOf(path, value string, allowed ...string) {
	if value != "" && !slices.Contains(allowed, value) {
		r.Errors.Addf(path, "must be one of %s", strings.Join(allowed, ", "))
	}
}

func (r *Report) requireName(name, only string) {
	if name != only {
		r.Errors.Addf("metadata.name", "must be %s, the only one that is read", only)
	}
}

func (r *Report) checkPath(at, name string) {
	if !path.IsAbs(name) {
		r.Errors.Addf(at, "must be absolute")
	}
	r.limitText(at, name, 4095)
}

func (r *Report) checkUnique(at, key string, seen map[string]bool) {
	if seen[key] {
		r.Errors.Addf(at, "is a duplicate of an earlier entry's")
	}
	seen[key] = true
}

func (r *Report) limitEntries(at string, count, limit int) {
	if count > limit {
		r.Errors.Addf(at, "has %d entries; the limit is %d", count, limit)
	}
}

func (r *Report) limitText(at, text string, limit int) {
	if count := utf8.RuneCountInString(text); count > limit {
		r.Errors.Addf(at, "has %d characters; the limit is %d", count, limit)
	}
}
