package kernelargs_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/internal/config/kernelargs"
)

// FuzzParse checks that accepted arguments, written as a command line, read the same again.
func FuzzParse(f *testing.F) {
	f.Add(`a b=1 c="x  y" "d e=1 2" f=""`)
	f.Fuzz(func(t *testing.T, line string) {
		args, err := kernelargs.Parse([]string{line})
		if err != nil {
			return
		}
		var words []string
		for _, arg := range args {
			words = append(words, kernelargs.Quote(arg))
		}
		NewWithT(t).Expect(kernelargs.Parse([]string{strings.Join(words, " ")})).To(Equal(args))
	})
}
