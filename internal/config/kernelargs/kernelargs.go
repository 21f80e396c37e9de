// Package kernelargs reads and compares the arguments of a kernel's command line.
package kernelargs

import (
	"fmt"
	"slices"
	"strings"
)

// maxLength is the longest command line that a kernel for amd64 or arm64 takes.
const maxLength = 2047

// Arguments are words of a kernel's command line. Order and repeats matter.
type Arguments []string

// Parse splits entries at white space outside double quotes, and takes the quotes
// off as the kernel does. It refuses what the kernel would not read as it is meant.
// Its errors give a word's position, since any part of a malformed one may be a secret.
func Parse(entries []string) (Arguments, error) {
	var args Arguments
	for _, entry := range entries {
		for _, word := range Fields(entry) {
			arg, position := Unquote(word), len(args)+1
			switch {
			case strings.Contains(arg, `"`):
				return nil, fmt.Errorf("word %d may have double quotes only around its value or around all of it", position)
			case strings.ContainsFunc(arg, func(r rune) bool { return r < ' ' || r > '~' }):
				return nil, fmt.Errorf("word %d has a character that is not printable ASCII", position)
			case Key(arg) == "":
				return nil, fmt.Errorf("word %d has no name", position)
			case arg == "--":
				return nil, fmt.Errorf("word %d would hand the arguments after it to init", position)
			}
			args = append(args, arg)
		}
	}
	if n := len(strings.Join(args, " ")); n > maxLength {
		return nil, fmt.Errorf("the arguments have %d bytes, and a kernel takes at most %d", n, maxLength)
	}
	return args, nil
}

// ForKernel leaves out "--" and what follows it, which is for init.
func (a Arguments) ForKernel() Arguments {
	if i := slices.Index(a, "--"); i >= 0 {
		return a[:i]
	}
	return a
}

// Fields splits a line at white space outside double quotes.
func Fields(line string) Arguments {
	var words Arguments
	start, quoted := 0, false
	for i := range len(line) + 1 {
		switch {
		case i == len(line), !quoted && strings.IndexByte(" \t\n\v\f\r", line[i]) >= 0:
			if i > start {
				words = append(words, line[start:i])
			}
			start = i + 1
		case line[i] == '"':
			quoted = !quoted
		}
	}
	return words
}

// Unquote takes off the quotes around a word, or around its value.
func Unquote(word string) string {
	rest, closed := strings.CutSuffix(word, `"`)
	before, after, opened := strings.Cut(rest, `"`)
	if closed && opened && (before == "" || before == Key(word)+"=") {
		return before + after
	}
	return word
}

// Quote is the reverse of Unquote.
func Quote(arg string) string {
	name, value, _ := strings.Cut(arg, "=")
	switch {
	case strings.Contains(name, " "):
		return `"` + arg + `"`
	case strings.Contains(value, " "):
		return name + `="` + value + `"`
	}
	return arg
}

// Key returns the name of an argument.
func Key(arg string) string {
	name, _, _ := strings.Cut(arg, "=")
	return name
}

// Count says how often an argument occurs.
func (a Arguments) Count(arg string) int {
	n := 0
	for _, other := range a {
		if other == arg {
			n++
		}
	}
	return n
}

// Missing returns the tail of wanted that cannot be found in a in that order.
func (a Arguments) Missing(wanted Arguments) Arguments {
	for _, arg := range a {
		if len(wanted) > 0 && wanted[0] == arg {
			wanted = wanted[1:]
		}
	}
	return wanted
}

// Honours reports whether a has wanted in order, with nothing among or after them
// that could override one. Appending wanted would then change nothing.
func (a Arguments) Honours(wanted Arguments) bool {
	related := a.WithKeys(wanted.Keys())
	return slices.Equal(related[max(0, len(related)-len(wanted)):], wanted)
}

// Split takes one occurrence of each of some out of a, from the end. Both results
// keep the order of a.
func (a Arguments) Split(some Arguments) (rest, taken Arguments) {
	for i, arg := range a {
		if a[i:].Count(arg) <= some.Count(arg) {
			taken = append(taken, arg)
		} else {
			rest = append(rest, arg)
		}
	}
	return rest, taken
}

// Without returns a without one occurrence of each of some.
func (a Arguments) Without(some Arguments) Arguments {
	rest, _ := a.Split(some)
	return rest
}

// Among returns those of a that are equal to one of some.
func (a Arguments) Among(some Arguments) Arguments {
	return slices.DeleteFunc(slices.Clone(a), func(arg string) bool { return !slices.Contains(some, arg) })
}

// Keys returns the sorted names of the arguments, and of those whose meaning
// depends on their place among these.
func (a Arguments) Keys() []string {
	hugePages := []string{"default_hugepagesz", "hugepages", "hugepagesz"}
	var keys []string
	for _, arg := range a {
		if keys = append(keys, Key(arg)); slices.Contains(hugePages, Key(arg)) {
			keys = append(keys, hugePages...)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// WithKeys returns those of a that have one of the given names.
func (a Arguments) WithKeys(keys []string) Arguments {
	return slices.DeleteFunc(slices.Clone(a), func(arg string) bool { return !slices.Contains(keys, Key(arg)) })
}
