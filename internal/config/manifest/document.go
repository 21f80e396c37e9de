package manifest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	kyaml "k8s.io/apimachinery/pkg/util/yaml"
	kjson "sigs.k8s.io/json"

	"github.com/machinist-dev/machinist/internal/kube/message"
)

// The limits on one file. The libraries limit nesting, and how far aliases may multiply.
const (
	// MaxSize applies to the file as it is read, and also with its aliases expanded.
	MaxSize = 64 << 20
	// MaxValues limits the parser's memory: a value takes far more of it than its text does.
	MaxValues = 1_000_000
)

// ErrTooLarge is the error for a file above MaxSize.
var ErrTooLarge = fmt.Errorf("is larger than %d MiB; split it into several files", MaxSize>>20)

// document is one YAML or JSON document, in the types of encoding/json.
type document struct {
	line  int
	value any
}

// section is the text between two lines "---". It holds one YAML document, or several JSON ones.
type section struct {
	text []byte
	// line is the number of its first line in the file.
	line int
}

func (s section) lineAt(offset int) int {
	return s.line + bytes.Count(s.text[:min(max(offset, 0), len(s.text))], []byte("\n"))
}

// preamble is the comments and blank lines before a document.
var preamble = regexp.MustCompile(`\A(?:---.*|#.*|\s+)*`)

// parse splits and decodes a file with the libraries that kubectl uses.
func parse(data []byte) ([]document, error) {
	if len(data) > MaxSize {
		return nil, ErrTooLarge
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err = errors.Join(err, checkText(text)); err != nil {
		return nil, err
	}
	var (
		documents []document
		checker   strictChecker
	)
	reader := kyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for s := (section{line: 1}); ; s.line = s.lineAt(len(s.text)) + 1 {
		if s.text, err = reader.Read(); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, separatorError(text)
		}
		more, err := s.decode(&checker)
		if err != nil {
			return nil, err
		}
		documents = append(documents, more...)
	}
}

// checkText refuses bytes that are not text, and more values than the parser should be given.
func checkText(text []byte) error {
	// Each value needs one of these marks near it. Those inside strings count too.
	marks := max(bytes.Count(text, []byte("\n")), bytes.Count(text, []byte("\r")))
	for _, mark := range []string{",", "[", "{", "- ", "? ", "\u0085", "\u2028", "\u2029"} {
		marks += bytes.Count(text, []byte(mark))
	}
	if marks > MaxValues {
		return fmt.Errorf("has more than %d lines, commas, dashes and brackets; split it into several files", MaxValues)
	}
	number := 0
	for line := range bytes.Lines(text) {
		if number++; !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return fmt.Errorf("line %d: is neither UTF-8 nor UTF-16 with a byte order mark; save the file as UTF-8", number)
		}
	}
	return nil
}

func (s section) decode(checker *strictChecker) (documents []document, _ error) {
	if at := bytes.Index(s.text, []byte("\n\ufeff")); at >= 0 {
		return nil, fmt.Errorf(`line %d: has a byte order mark, as after joining files; remove it, or put a line "---" before it`, s.lineAt(at+1))
	}
	// A stream of JSON is not valid YAML, so notYAML matters only if some of the text is read as YAML.
	notYAML, err := checker.check(s)
	if err != nil {
		return nil, err
	}
	decoder := kyaml.NewYAMLOrJSONDecoder(bytes.NewReader(s.text), 4096)
	for rest, line := s.text, s.line; ; {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			if notYAML != nil && len(bytes.TrimSpace(rest)) > 0 {
				return nil, s.syntaxError(notYAML)
			}
			return documents, nil
		} else if err != nil {
			return nil, s.syntaxError(err)
		} else if len(raw) == 0 {
			continue
		}
		skipped := preamble.Find(rest)
		doc := document{line: line + bytes.Count(skipped, []byte("\n"))}
		// The decoder returns JSON as it was written.
		if after, isJSON := bytes.CutPrefix(rest[len(skipped):], raw); isJSON {
			rest, line = after, doc.line+bytes.Count(raw, []byte("\n"))
		}
		duplicates, err := kjson.UnmarshalStrict(raw, &doc.value, kjson.DisallowDuplicateFields)
		if err != nil {
			return nil, fmt.Errorf("line %d: has a number that is out of range", doc.line)
		} else if duplicate, ok := errors.AsType[kjson.FieldError](errors.Join(duplicates...)); ok {
			return nil, fmt.Errorf("line %d: duplicate field %q", doc.line, message.KeyPath(duplicate.FieldPath()))
		}
		documents = append(documents, doc)
	}
}
