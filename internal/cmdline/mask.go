package cmdline

import (
	"regexp"
	"slices"
	"strings"

	"github.com/machinist-dev/machinist/internal/message"
)

var (
	plainName = regexp.MustCompile(`^[\w.-]*=?`)
	// anyValue stays within the quotes and the line of a program's quoted output.
	anyValue = regexp.MustCompile(`=(?:[^\s"\\]|\\[^n])+`)
	// valuePart leaves out what is so short that it would match a message's own words and numbers.
	valuePart = regexp.MustCompile(`[[:alnum:]]{4,}`)
)

// Masked returns an argument for use in a message: without its value, which may be a
// password or a key. What follows another sign, typed in place of =, is masked too.
func Masked(arg string) string {
	if name := plainName.FindString(arg); name != arg {
		return name + message.Mask
	}
	return arg
}

// String masks the values, so that a message cannot quote them by accident.
func (a Arguments) String() string {
	masked := make([]string, len(a))
	for i, arg := range a {
		masked[i] = Masked(arg)
	}
	return strings.Join(masked, " ")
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
