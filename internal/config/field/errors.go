// Package field reports what is wrong with the fields of a document, each by its path.
package field

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Error is one thing that is wrong with a field. It never quotes file contents,
// keys or password hashes, so it is safe in logs and status.
type Error struct {
	// Path is such as "storage.files[2].mode". It is empty for the whole document.
	Path string
	// Cause says what is wrong and, if that is known, how to fix it.
	Cause string
}

func (e Error) String() string {
	if e.Path == "" {
		return e.Cause
	}
	return e.Path + ": " + e.Cause
}

// Errors lists all that is wrong with a document.
type Errors []Error

func (errs Errors) Error() string {
	lines := make([]string, len(errs))
	for i, e := range errs {
		lines[i] = e.String()
	}
	return strings.Join(lines, "; ")
}

// Addf appends an error.
func (errs *Errors) Addf(path, format string, args ...any) {
	*errs = append(*errs, Error{path, fmt.Sprintf(format, args...)})
}

// Below returns the errors with parent put before their paths.
func (errs Errors) Below(parent string) Errors {
	var moved Errors
	for _, e := range errs {
		moved = append(moved, Error{strings.TrimSuffix(Child(parent, e.Path), "."), e.Cause})
	}
	return moved
}

// Collector keeps the first error of each field and none below it, so that one mistake is reported once.
type Collector struct {
	Errors Errors
	muted  map[string]bool
}

// Addf adds an error, unless the field is muted, and mutes the field.
func (c *Collector) Addf(path, format string, args ...any) {
	if !c.Muted(path) {
		c.Errors.Addf(path, format, args...)
		c.Mute(path)
	}
}

// Mute drops all later errors at or below path.
func (c *Collector) Mute(path string) {
	if c.muted == nil {
		c.muted = map[string]bool{}
	}
	c.muted[path] = true
}

// Muted reports whether path or one of its parents is muted.
func (c *Collector) Muted(path string) bool {
	for i := range len(path) {
		if (path[i] == '.' || path[i] == '[') && c.muted[path[:i]] {
			return true
		}
	}
	return c.muted[path]
}

// Child returns the path of an object's key.
func Child(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}

// Index returns the path of a list's item.
func Index(path string, i int) string { return fmt.Sprintf("%s[%d]", path, i) }

var index = regexp.MustCompile(`\[\d+\]`)

// WithoutIndexes turns "storage.files[2].mode" into "storage.files.mode".
func WithoutIndexes(path string) string { return index.ReplaceAllString(path, "") }

// Selector is metav1.LabelSelectorAsSelector with every error, each as "path: cause" on its own line.
// The library reports one error at random, so a status would change in each reconcile.
func Selector(path string, given *metav1.LabelSelector) (labels.Selector, error) {
	selector, err := metav1.LabelSelectorAsSelector(given)
	if err == nil {
		return selector, nil
	}
	var errs []error
	check := func(term metav1.LabelSelector) {
		if _, err := metav1.LabelSelectorAsSelector(&term); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", path, err))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(given.MatchLabels)) {
		check(metav1.LabelSelector{MatchLabels: map[string]string{key: given.MatchLabels[key]}})
	}
	for i := range given.MatchExpressions {
		check(metav1.LabelSelector{MatchExpressions: given.MatchExpressions[i : i+1]})
	}
	return nil, errors.Join(errs...)
}
