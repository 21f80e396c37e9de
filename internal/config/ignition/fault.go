package ignition

import (
	"fmt"
	"strings"
)

// Fault is one thing that is wrong with a config. It never quotes contents,
// keys or password hashes, so it is safe in logs and status.
type Fault struct {
	// Path locates the field, as in "storage.files[2].mode". It is empty for
	// the document as a whole.
	Path string
	// Cause says what is wrong and, where that is known, how to mend it.
	Cause string
}

func (f Fault) String() string {
	if f.Path == "" {
		return f.Cause
	}
	return f.Path + ": " + f.Cause
}

// Faults is the error that lists all that is wrong with a config.
type Faults []Fault

func (fs Faults) Error() string {
	lines := make([]string, len(fs))
	for i, f := range fs {
		lines[i] = f.String()
	}
	return strings.Join(lines, "; ")
}

// Below returns the faults with their paths starting further up, at parent.
func (fs Faults) Below(parent string) Faults {
	var moved Faults
	for _, f := range fs {
		moved = append(moved, Fault{strings.TrimSuffix(child(parent, f.Path), "."), f.Cause})
	}
	return moved
}

// findings collects faults, and keeps one mistake from being reported twice.
type findings struct {
	faults Faults
	// settled are the paths at and below which there is nothing more to say.
	settled map[string]bool
}

func newFindings() *findings {
	return &findings{settled: map[string]bool{}}
}

func (f *findings) addf(path, format string, args ...any) {
	for i := range len(path) {
		if (path[i] == '.' || path[i] == '[') && f.settled[path[:i]] {
			return
		}
	}
	if !f.settled[path] {
		f.faults = append(f.faults, Fault{Path: path, Cause: fmt.Sprintf(format, args...)})
		f.settled[path] = true
	}
}

// sourceLost reports whether a file has a fault at a key that may have been meant for its source.
func (f *findings) sourceLost(file string) bool {
	return f.settled[file+".source"] || f.settled[file+".contents"] || f.settled[file+".contents.inline"] || f.settled[file+".contents.local"]
}

func child(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}

func element(path string, i int) string {
	return fmt.Sprintf("%s[%d]", path, i)
}
