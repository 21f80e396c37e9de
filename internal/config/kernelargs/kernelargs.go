// Package kernelargs reads and compares the arguments of a kernel's command line.
package kernelargs

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/machinist-dev/machinist/internal/kube/message"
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

// Among returns the arguments that are also in some.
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

// WithKeys returns the arguments that have one of the given names.
func (a Arguments) WithKeys(keys []string) Arguments {
	return slices.DeleteFunc(slices.Clone(a), func(arg string) bool { return !slices.Contains(keys, Key(arg)) })
}

var (
	plainName = regexp.MustCompile(`^[\w.-]*=?`)
	// anyValue stays within the quotes and the line of a program's quoted output.
	anyValue = regexp.MustCompile(`=(?:[^\s"\\]|\\[^n])+`)
	// valuePart leaves out what is so short that it would match a message's own words and numbers.
	valuePart = regexp.MustCompile(`[[:alnum:]]{4,}`)
)

// Masked returns an argument for use in a message: without its value, which may be a
// password or a key. Text after another character that was typed in place of = is masked too.
func Masked(arg string) string {
	if name := plainName.FindString(arg); name != arg {
		return name + message.Mask
	}
	return arg
}

// Masked masks each value, also where a typo has split it into words: after "key= ",
// or between single quotes, which mean nothing to the kernel.
func (a Arguments) Masked() []string {
	masked := make([]string, len(a))
	quoted := false
	for i, arg := range a {
		masked[i] = Masked(arg)
		if quoted || (i > 0 && a[i-1] == Key(a[i-1])+"=" && arg == Key(arg)) {
			masked[i] = message.Mask
		}
		quoted = quoted != (strings.Count(arg, "'")%2 == 1)
	}
	return masked
}

// String masks the values, so that a message cannot quote them by accident.
func (a Arguments) String() string { return strings.Join(a.Masked(), " ") }

// Strays returns the words of entries that may be the rest of a value which lacks its
// double quotes: those with no = that follow a value, and those that Masked hides whole.
func Strays(entries []string) Arguments {
	var strays Arguments
	for _, entry := range entries {
		words, afterValue := Fields(entry), false
		for i, masked := range words.Masked() {
			bare := words[i] == Key(words[i])
			if masked == message.Mask || (afterValue && bare) {
				strays = append(strays, Unquote(words[i]))
			}
			afterValue = afterValue || !bare
		}
	}
	return strays
}

// MaskIn masks values in the message of a program that was given these arguments. The
// program may have split or escaped a value, so its parts are looked for one by one.
func (a Arguments) MaskIn(text string) string {
	var parts []string
	for _, arg := range a {
		parts = append(parts, valuePart.FindAllString(arg[len(plainName.FindString(arg)):], -1)...)
	}
	text = anyValue.ReplaceAllLiteralString(text, "="+message.Mask)
	return valuePart.ReplaceAllStringFunc(text, func(word string) string {
		if slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(word, part) }) {
			return message.Mask
		}
		return word
	})
}
