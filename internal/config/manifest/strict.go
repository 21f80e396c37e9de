package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v2"

	"github.com/machinist-dev/machinist/internal/config/field"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

// strictChecker runs kubectl's YAML parser in strict mode. kubectl silently drops the first of two equal
// keys, and any text after a document's end. Here, a config that was dropped would be removed from the host.
type strictChecker struct {
	// bytes and values are the size of the file so far, with its aliases expanded.
	bytes, values int
}

// check returns notYAML if a section is not exactly one YAML document.
func (c *strictChecker) check(s section) (notYAML, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(s.text))
	decoder.SetStrict(true)
	var value any
	err = decoder.Decode(&value)
	repeats, hasRepeats := errors.AsType[*yaml.TypeError](err)
	if errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil && !hasRepeats {
		return err, nil
	}
	if c.measure(value); c.bytes > MaxSize || c.values > 2*MaxValues {
		return nil, fmt.Errorf("line %d: aliases make the input larger than %d MiB or %d values", s.line, MaxSize>>20, 2*MaxValues)
	}
	if hasRepeats {
		if err := s.duplicateError(repeats); err != nil {
			return nil, err
		}
	}
	if err := decoder.Decode(&value); !errors.Is(err, io.EOF) {
		return cmp.Or(err, errors.New(noDocumentStart)), nil
	}
	return nil, nil
}

// measure is needed because the parser's limit on aliases ignores the length of strings, and starts again for each document.
func (c *strictChecker) measure(value any) {
	c.values++
	switch v := value.(type) {
	case string:
		c.bytes += len(v)
	case []any:
		for _, item := range v {
			c.measure(item)
		}
	case map[any]any:
		for key, item := range v {
			c.measure(key)
			c.measure(item)
		}
	}
}

// duplicateError returns nil if the repeated keys only override those of a merge (<<), which strict mode also reports.
func (s section) duplicateError(repeats *yaml.TypeError) error {
	// A MapSlice has the keys as they are written, without the merged ones.
	var written yaml.MapSlice
	_ = yaml.Unmarshal(s.text, &written) // A document that is no mapping is refused later.
	path, key := findDuplicate(written)
	if path == "" {
		return nil
	}
	line, hint := s.line, ""
	for _, text := range repeats.Errors {
		if number, rest, _ := strings.Cut(strings.TrimPrefix(text, "line "), ": "); strings.HasPrefix(rest, fmt.Sprintf("key %#v ", key)) {
			n, _ := strconv.Atoi(number)
			line += n - 1
			break
		}
	}
	if key == "apiVersion" || key == "kind" {
		hint = `; objects need a line "---" between them`
	}
	return fmt.Errorf("line %d: duplicate field %q%s", line, path[1:], hint)
}

// findDuplicate returns the first key that a mapping has twice, with a path such as ".spec.files[0].mode".
func findDuplicate(value any) (path string, key any) {
	switch v := value.(type) {
	case []any:
		for i, item := range v {
			if path, key := findDuplicate(item); path != "" {
				return field.Index("", i) + path, key
			}
		}
	case yaml.MapSlice:
		seen := map[string]bool{}
		for _, item := range v {
			name := fmt.Sprint(item.Key)
			if seen[name] {
				return "." + message.Key(name), item.Key
			}
			seen[name] = true
			if path, key := findDuplicate(item.Value); path != "" {
				return "." + message.Key(name) + path, key
			}
		}
	}
	return "", nil
}
