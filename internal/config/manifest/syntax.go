package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	kyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// This file rewords the parsers' errors, so that they count lines from the start of the file and never quote it.

const (
	noDocumentStart = "did not find expected <document start>"
	badKey          = `a key on or before this line is malformed; check its indentation, that ":" has a plain space after it and no no-break space, and that comments start with #`
	tooDeep         = "lists and objects are nested more than 10000 deep"
)

var (
	quotedCharacter = regexp.MustCompile(`^invalid character '(?:\\.|[^'])+'`)
	unknownAnchor   = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
	// yamlProblem matches no error that quotes the input.
	yamlProblem = regexp.MustCompile(`^(?:error converting YAML to JSON: )?(?:yaml: )?(?:line (\d+): )?([\w ,:%<>'?{}\[\]-]+)$`)
	// badSeparator is what kubectl's reader refuses.
	badSeparator = regexp.MustCompile(`(?m)^---[ \t]*[^#\s]`)
)

// yamlCauses has plain words for the parser's errors that quote the input, or are hard to understand.
var yamlCauses = []struct{ text, cause string }{
	{"unknown anchor", "an alias has no anchor; put a value that starts with * in quotes"},
	{"value contains itself", "the document has aliases that loop"},
	{"excessive aliasing", "aliases make the input larger than kubectl accepts"},
	{"cannot decode", "the document has a value that does not fit its tag"},
	{"map merge requires", "the document has a merge of something other than a mapping"},
	{"map key", "the document has a key that is not text; if {{ }} is from a template, fill it in first"},
	{"unsupported value", "the document holds .inf or .nan, which JSON cannot; put it in quotes"},
	{"exceeded max depth", tooDeep},
	{"cannot start any token", "starts with a tab, or with a character that needs quotes, such as @ or `"},
	{"could not find expected ':'", badKey},
	{"mapping values are not allowed", badKey},
	{noDocumentStart, `kubectl reads one document between two lines "---", with no directive such as %YAML, and needs LF or CRLF at the end of lines`},
}

func (s section) syntaxError(err error) error {
	if wrapped, ok := errors.AsType[kyaml.JSONSyntaxError](err); ok {
		err = wrapped.Err
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		cause := quotedCharacter.ReplaceAllString(syntax.Error(), "invalid character")
		if strings.Contains(cause, "exceeded max depth") {
			cause = tooDeep
		}
		return fmt.Errorf("line %d: is not valid JSON: %s", s.lineAt(int(syntax.Offset)-1), cause)
	} else if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("line %d: is not valid JSON: it ends inside a value", s.lineAt(len(s.text)-1))
	}

	line, cause := s.line, "the document cannot be converted to JSON"
	if found := yamlProblem.FindStringSubmatch(err.Error()); found != nil {
		n, _ := strconv.Atoi(found[1]) // The parser leaves out the number of the first line.
		line, cause = line+max(n-1, 0), found[2]
	}
	if found := unknownAnchor.FindStringSubmatch(err.Error()); found != nil {
		line = s.lineAt(bytes.Index(s.text, []byte("*"+found[1])))
	} else if strings.Contains(err.Error(), "invalid map key") {
		line = s.lineAt(bytes.Index(s.text, []byte("{{")))
	}
	for _, known := range yamlCauses {
		if strings.Contains(err.Error(), known.text) {
			cause = known.cause
			break
		}
	}
	return fmt.Errorf("is not valid YAML: line %d: %s", line, cause)
}

func separatorError(text []byte) error {
	file := section{text, 1}
	if at := badSeparator.FindIndex(text); at != nil {
		file.line = file.lineAt(at[0])
	}
	return fmt.Errorf(`line %d: has text after "---", which kubectl does not accept; move it to the next line`, file.line)
}
