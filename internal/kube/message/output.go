package message

import (
	"fmt"
	"regexp"
)

// WithOutput adds what a failed program wrote to its error, in the form that WithoutOutput finds.
func WithOutput(err error, output string) error {
	return fmt.Errorf("%w: %q", err, output)
}

// quotedOutput also matches a quotation that Clip has left open.
var quotedOutput = regexp.MustCompile(`(\brun /[^";]*|\bexit status \d+): "(?:[^"\\]|\\.)*(?:"|\\?$)`)

// WithoutOutput takes the output of programs, which may hold secrets, out of a message.
// It works on text because errors are stored as text, on the host and on the Node.
func WithoutOutput(text string) string {
	return quotedOutput.ReplaceAllString(text, "$1")
}
