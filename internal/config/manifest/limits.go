package manifest

import (
	"bytes"
	"fmt"

	yamlv3 "go.yaml.in/yaml/v3"
)

// The limits on one input.
const (
	// MaxSize holds both as it is read and with its aliases expanded.
	MaxSize = 64 << 20
	// MaxValues bounds the memory of the parsers, which take far more for a value than its text does.
	MaxValues = 1_000_000
	// MaxDepth is how far lists and objects may nest.
	MaxDepth = 100
)

// ErrTooLarge is the fault of an input above MaxSize.
var ErrTooLarge = fmt.Errorf("is larger than %d MiB; split it into several files", MaxSize>>20)

// checkMarks bounds the number of values without parsing: each needs one of
// these marks near it. Those within strings count too.
func checkMarks(text []byte) error {
	marks := 0
	for _, mark := range []string{",", "[", "{", "- ", "? ", "\u0085", "\u2028", "\u2029"} {
		marks += bytes.Count(text, []byte(mark))
	}
	if marks += max(bytes.Count(text, []byte("\n")), bytes.Count(text, []byte("\r"))); marks > MaxValues {
		return fmt.Errorf("has more than %d lines, commas, dashes and brackets; split it into several files", MaxValues)
	}
	return nil
}

// extent is what a YAML node comes to with its aliases expanded.
type extent struct{ bytes, values, depth int }

// gauge measures the documents of one input, in time that does not depend on what the aliases multiply to.
type gauge struct {
	total extent
	// anchors holds those that have been measured to their end.
	anchors map[*yamlv3.Node]*extent
}

func (g *gauge) add(document *yamlv3.Node) error {
	e, err := g.measure(document.Content[0], 0)
	g.total.bytes, g.total.values = g.total.bytes+e.bytes, g.total.values+e.values
	return err
}

func (g *gauge) measure(node *yamlv3.Node, above int) (extent, error) {
	e := extent{bytes: len(node.Value), values: 1}
	if node.Alias != nil {
		if g.anchors[node.Alias] == nil {
			return e, fmt.Errorf("line %d: aliases loop: this one lies within its own anchor", node.Line)
		}
		e = *g.anchors[node.Alias]
	} else if node.Kind != yamlv3.ScalarNode {
		e.depth = 1
	}
	if above+e.depth > MaxDepth {
		return e, tooDeep(node.Line)
	}
	for _, item := range node.Content {
		part, err := g.measure(item, above+1)
		if err != nil {
			return e, err
		}
		e = extent{e.bytes + part.bytes, e.values + part.values, max(e.depth, part.depth+1)}
		// A mapping has a key and a value to each mark.
		if g.total.bytes+e.bytes > MaxSize || g.total.values+e.values > 2*MaxValues {
			return e, fmt.Errorf("line %d: aliases make the input larger than %d MiB or %d values", item.Line, MaxSize>>20, 2*MaxValues)
		}
	}
	if node.Anchor != "" {
		g.anchors[node] = new(e)
	}
	return e, nil
}

func tooDeep(line int) error {
	return fmt.Errorf("line %d: lists and objects are nested more than %d deep", line, MaxDepth)
}

// depth is how far a JSON value nests.
func depth(value any) int {
	deepest := 0
	switch v := value.(type) {
	case map[string]any:
		for _, item := range v {
			deepest = max(deepest, depth(item))
		}
	case []any:
		for _, item := range v {
			deepest = max(deepest, depth(item))
		}
	default:
		return 0
	}
	return deepest + 1
}
