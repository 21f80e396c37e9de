// Package message shapes text for statuses, annotations and events.
package message

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// MaxListed is how many names a message gives; it only counts the rest.
const MaxListed = 10

// List joins items for a message. They are sorted and capped, so that the
// message is stable and its size does not grow with the cluster.
func List(items []string, separator string) string {
	items = slices.Sorted(slices.Values(items))
	if extra := len(items) - MaxListed; extra > 0 {
		items = append(items[:MaxListed], fmt.Sprintf("and %d more", extra))
	}
	return strings.Join(items, separator)
}

// Clip cuts text to at most limit bytes, at a character boundary.
func Clip(text string, limit int) string {
	const ellipsis = "..."
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}

// LastLines returns the last lines of text that fit in limit bytes, or the start of the
// very last. A cut within a line could separate a secret from the name by which it is masked.
func LastLines(text string, limit int) string {
	for len(text) > limit {
		_, rest, found := strings.Cut(text, "\n")
		if !found {
			break
		}
		text = rest
	}
	return Clip(text, limit)
}

// Plain replaces line breaks and other control characters with spaces.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}

// Note cuts text to the size above which the API server refuses an event.
func Note(text string) string {
	return Clip(text, 1024)
}

// Count returns "1 node" or "2 nodes".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
