package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	yamlv2 "go.yaml.in/yaml/v2"
	yamlv3 "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	kjson "sigs.k8s.io/json"
)

// document is one YAML or JSON document, in the types of encoding/json.
type document struct {
	line  int
	value any
}

func parse(data []byte) ([]document, error) {
	if len(data) > MaxSize {
		return nil, ErrTooLarge
	}
	text, err := toUTF8(data)
	if err == nil {
		err = checkMarks(text)
	}
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return parseYAML(text)
	}
	// A brace may also start YAML, such as JSON documents with "---" between them.
	documents, err := parseJSON(text)
	if _, malformed := errors.AsType[*notJSONError](err); malformed {
		if documents, yamlErr := parseYAML(text); yamlErr == nil {
			return documents, nil
		}
	}
	return documents, err
}

func toUTF8(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("decoding the text: %w", err)
	}
	number := 0
	for line := range bytes.Lines(text) {
		if number++; !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fmt.Errorf("line %d: is neither UTF-8 nor UTF-16 with a byte order mark; save the file as UTF-8", number)
		}
	}
	// Files that were joined with cat keep their byte order marks.
	return bytes.ReplaceAll(text, []byte("\n\ufeff"), []byte("\n")), nil
}

type notJSONError struct{ error }

func parseJSON(text []byte) ([]document, error) {
	var documents []document
	decoder := json.NewDecoder(bytes.NewReader(text))
	for line, counted := 1, int64(0); ; {
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, &notJSONError{jsonFault(text, syntax)}
		} else if errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, &notJSONError{errors.New("is not valid JSON: it ends inside a value")}
		}
		start := decoder.InputOffset() - int64(len(raw))
		line, counted = line+bytes.Count(text[counted:start], []byte("\n")), start

		doc := document{line: line}
		repeats, err := kjson.UnmarshalStrict(raw, &doc.value, kjson.DisallowDuplicateFields)
		switch {
		case err != nil:
			return nil, fmt.Errorf("line %d: has a number that is out of range", line)
		case len(repeats) > 0:
			return nil, fmt.Errorf("line %d: duplicate field %q", line, repeatedField(repeats[0]))
		case depth(doc.value) > MaxDepth:
			return nil, tooDeep(line)
		}
		documents = append(documents, doc)
	}
}

// parseYAML runs two parsers in step. Values come from version 2, as kubectl's
// do, so that 0644 and yes mean the same here and in a cluster. But only version 3
// gives lines, and can tell a repeated key from one that overrides a merge.
func parseYAML(text []byte) ([]document, error) {
	var documents []document
	nodes, values := yamlv3.NewDecoder(bytes.NewReader(text)), yamlv2.NewDecoder(bytes.NewReader(text))
	limits := gauge{anchors: map[*yamlv3.Node]*extent{}}
	for {
		var node yamlv3.Node
		if err := nodes.Decode(&node); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, yamlFault(text, err)
		}
		if err := limits.add(&node); err != nil {
			return nil, err
		}
		if err := checkKeys(&node, ""); err != nil {
			return nil, err
		}
		doc := document{line: node.Content[0].Line}
		// This parser's errors are not passed on, because they quote values.
		if values.Decode(&doc.value) != nil {
			return nil, fmt.Errorf("line %d: the document has a value that does not fit its tag, a merge of something other than a mapping, "+
				"or more aliases than kubectl takes", doc.line)
		}
		doc.value = toJSON(doc.value)
		documents = append(documents, doc)
	}
}

// checkKeys refuses a repeated key, of which a decoder would keep only the last.
func checkKeys(node *yamlv3.Node, path string) error {
	if node.Kind != yamlv3.MappingNode {
		for i, item := range node.Content {
			at := path
			if node.Kind == yamlv3.SequenceNode {
				at = element(path, i)
			}
			if err := checkKeys(item, at); err != nil {
				return err
			}
		}
		return nil
	}
	lines := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := cmp.Or(pair[0].Alias, pair[0])
		if key.Kind != yamlv3.ScalarNode {
			return fmt.Errorf("line %d: %s: has a key that is not text; if {{ }} is a template's, fill it in first", key.Line, cmp.Or(path, "the document"))
		}
		at := child(path, key.Value)
		if first, repeated := lines[key.Value]; repeated && key.Tag != "!!merge" {
			hint := ""
			if path == "" {
				hint = `; objects need a line "---" between them`
			}
			return fmt.Errorf("line %d: %s: is a duplicate of the key on line %d%s", key.Line, at, first, hint)
		}
		lines[key.Value] = key.Line
		if err := checkKeys(pair[1], at); err != nil {
			return err
		}
	}
	return nil
}

// toJSON gives a YAML value the string keys that JSON needs.
func toJSON(value any) any {
	switch v := value.(type) {
	case map[any]any:
		object := make(map[string]any, len(v))
		for key, item := range v {
			name, isText := key.(string)
			if !isText {
				name = fmt.Sprint(key)
			}
			object[name] = toJSON(item)
		}
		return object
	case []any:
		for i, item := range v {
			v[i] = toJSON(item)
		}
	}
	return value
}
