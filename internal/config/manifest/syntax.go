package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	kjson "sigs.k8s.io/json"

	"github.com/machinist-dev/machinist/internal/kube/message"
)

// This file words the parsers' errors without the parts of the input that they quote.

var (
	quotedCharacter = regexp.MustCompile(`^invalid character '(?:\\.|[^'])+'`)
	unknownAnchor   = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
)

func jsonFault(text []byte, err *json.SyntaxError) error {
	return fmt.Errorf("line %d: is not valid JSON: %s", lineAt(text, int(err.Offset)), quotedCharacter.ReplaceAllString(err.Error(), "invalid character"))
}

// repeatedField returns the path of a key that a JSON object has twice.
func repeatedField(err error) string {
	if field, ok := errors.AsType[kjson.FieldError](err); ok {
		return message.KeyPath(field.FieldPath())
	}
	return ""
}

func yamlFault(text []byte, err error) error {
	// A password that starts with * is read as an alias. No other error of this parser quotes the input.
	if found := unknownAnchor.FindStringSubmatch(err.Error()); found != nil {
		return fmt.Errorf("is not valid YAML: line %d: an alias has no anchor; put a value that starts with * in quotes",
			lineAt(text, max(0, bytes.Index(text, []byte("*"+found[1])))))
	}
	return fmt.Errorf("is not valid YAML: %s%s", strings.TrimPrefix(err.Error(), "yaml: "), likelyCause(text))
}

// likelyCause finds the traces of editors and web pages, which a parser's errors do not name.
func likelyCause(text []byte) string {
	for _, slip := range []struct{ pattern, cause string }{
		{"(?m)^```", "is a Markdown fence"},
		{`(?m)^\t`, "is indented with a tab"},
		{`(?m)^ *\x{a0}|:\x{a0}`, "has a no-break space"},
		{`(?m)^ *//`, "is a comment that does not start with #"},
	} {
		if at := regexp.MustCompile(slip.pattern).FindIndex(text); at != nil {
			return fmt.Sprintf("; line %d %s", lineAt(text, at[0]), slip.cause)
		}
	}
	return ""
}

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:min(offset, len(text))], []byte("\n"))
}
