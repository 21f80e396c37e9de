package cmdline_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/internal/cmdline"
)

// FuzzParse checks that accepted arguments, written as a command line, read the same again.
func FuzzParse(f *testing.F) {
	f.Add(`a b=1 c="x  y" "d e=1 2" f=""`)
	f.Fuzz(func(t *testing.T, line string) {
		args, err := cmdline.Parse([]string{line})
		if err != nil {
			return
		}
		var words []string
		for _, arg := range args {
			words = append(words, cmdline.Quote(arg))
		}
		NewWithT(t).Expect(cmdline.Parse([]string{strings.Join(words, " ")})).To(Equal(args))
	})
}
