package inputs

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/machinist-dev/machinist/internal/config/manifest"
)

// reader reads files and folders into one set.
type reader struct {
	Manifests
	set      manifest.Set
	warnings []string
}

func (r *reader) warnf(format string, args ...any) {
	r.warnings = append(r.warnings, fmt.Sprintf(format, args...))
}

// readPath reads what one -f names.
func (r *reader) readPath(path string, standardInput io.Reader) error {
	switch {
	case path == Stdin:
		return r.readStream("standard input", standardInput)
	case !isDir(path):
		return r.readFile(path)
	}
	before := r.set.Len()
	if err := r.readFolder(path); err != nil || r.set.Len() > before {
		return err
	}
	return fmt.Errorf("%s: holds no object", path)
}

// readFolder warns of everything that it skips, and of files that it reads but kubectl would skip.
func (r *reader) readFolder(folder string) error {
	entries, err := os.ReadDir(folder)
	errs := []error{err}
	var others []string
	for _, entry := range entries {
		name := filepath.Join(folder, entry.Name())
		hidden, extension := strings.HasPrefix(entry.Name(), "."), filepath.Ext(name)
		switch dir := isDir(name); {
		case entry.IsDir() && r.Recursive && !hidden:
			errs = append(errs, r.readFolder(name))
		case !dir && isManifestExtension(extension):
			errs = append(errs, r.readFile(name))
		case r.isGiven(name):
		case dir && hidden:
			r.warnf("skipped the hidden folder %s; to read it, give it a -f of its own", name)
		case dir && !entry.IsDir():
			r.warnf("skipped the link %s; give it a -f of its own", name)
		case dir:
			r.warnf("skipped the folder %s; add -R, or give it a -f of its own", name)
		case isManifestExtension(strings.ToLower(extension)):
			// An upper-case extension is a mistake. If we skipped the file, apply would remove its config from the host.
			r.warnf("%s is read here, but kubectl would skip it; rename it to end in %s", name, strings.ToLower(extension))
			errs = append(errs, r.readFile(name))
		default:
			others = append(others, name)
		}
	}
	if len(others) > 0 {
		r.warnf("skipped %s; as with kubectl, a folder gives only its .yaml, .yml and .json files", strings.Join(others, ", "))
	}
	return errors.Join(errs...)
}

// isGiven reports whether a path has a -f of its own.
func (r *reader) isGiven(name string) bool {
	return slices.ContainsFunc(r.Paths, func(path string) bool { return filepath.Clean(path) == name })
}

func isManifestExtension(extension string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, extension)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (r *reader) readFile(name string) error {
	if info, err := os.Stat(name); err == nil && info.Size() > manifest.MaxSize {
		return fmt.Errorf("%s: %w", name, manifest.ErrTooLarge)
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(r.readStream(name, file), file.Close())
}

func (r *reader) readStream(name string, stream io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(stream, manifest.MaxSize+1))
	if err != nil {
		return fmt.Errorf("reading %s: %w", name, err)
	}
	before := r.set.Len()
	if err := r.set.Add(name, data); err != nil || r.set.Len() > before {
		return err
	}
	// The empty output of a failed generator must not look as if all configs were deleted.
	return fmt.Errorf("%s: holds no object", name)
}
