package kernelargs

import (
	"regexp"
	"slices"
	"strings"

	"github.com/machinist-dev/machinist/internal/kube/message"
)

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
