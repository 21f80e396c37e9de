package boot

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/machinist-dev/machinist/internal/host"
)

// maxLength is the longest command line that a kernel for amd64 or arm64 takes.
const maxLength = 2047

// Arguments are words of a kernel's command line. Order and repeats matter.
type Arguments []string

// Parse splits entries at white space outside double quotes, and takes the quotes
// off as the kernel does. It refuses what the kernel would not read as it is meant.
func Parse(entries []string) (Arguments, error) {
	var args Arguments
	for _, entry := range entries {
		for _, word := range fields(entry) {
			arg := unquote(word)
			switch {
			case strings.Contains(arg, `"`):
				return nil, fmt.Errorf("%q may have double quotes only around its value or around all of it", word)
			case strings.ContainsFunc(arg, func(r rune) bool { return r < ' ' || r > '~' }):
				return nil, fmt.Errorf("%q has a character that is not printable ASCII", word)
			case key(arg) == "":
				return nil, fmt.Errorf("%q has no name", word)
			case arg == "--":
				return nil, fmt.Errorf("%q would hand the arguments after it to init", word)
			}
			args = append(args, arg)
		}
	}
	if n := len(strings.Join(args, " ")); n > maxLength {
		return nil, fmt.Errorf("the arguments have %d bytes, and a kernel takes at most %d", n, maxLength)
	}
	return args, nil
}

// Running returns the arguments that the running kernel was given.
func Running(h *host.Host) (Arguments, error) {
	line, err := h.ReadFile("/proc/cmdline")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var args Arguments
	for _, word := range fields(string(line)) {
		args = append(args, unquote(word))
	}
	return args.forKernel(), nil
}

// forKernel leaves out "--" and what follows it, which is for init.
func (a Arguments) forKernel() Arguments {
	if i := slices.Index(a, "--"); i >= 0 {
		return a[:i]
	}
	return a
}

func fields(line string) Arguments {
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

func unquote(word string) string {
	rest, closed := strings.CutSuffix(word, `"`)
	before, after, opened := strings.Cut(rest, `"`)
	if closed && opened && (before == "" || before == key(word)+"=") {
		return before + after
	}
	return word
}

func key(arg string) string {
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
// that could override one. To append wanted would then add nothing.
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

// Without returns a, less one occurrence of each of some.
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
		if keys = append(keys, key(arg)); slices.Contains(hugePages, key(arg)) {
			keys = append(keys, hugePages...)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// WithKeys returns those of a that have one of the given names.
func (a Arguments) WithKeys(keys []string) Arguments {
	return slices.DeleteFunc(slices.Clone(a), func(arg string) bool { return !slices.Contains(keys, key(arg)) })
}

// special finds a character that a shell, sed or GRUB might take for more than text.
func special(arg string) (rune, bool) {
	for _, r := range arg {
		alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		if !alphanumeric && !strings.ContainsRune("_-.,:=/@%+!", r) {
			return r, true
		}
	}
	return 0, false
}
