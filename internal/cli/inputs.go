package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/manifest"
)

const stdin = "-"

// inputs are the manifests that a command is given, and the pool to render from them.
type inputs struct {
	paths []string
	pool  string
}

func (in *inputs) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&in.paths, "filename", "f", nil, "a manifest, a folder of manifests, or - for standard input; may be repeated")
	cmd.Flags().StringVar(&in.pool, "pool", mcfgv1.WorkerPool, "the pool whose configs to take")
}

func (in *inputs) checkUsage() error {
	switch i := slices.Index(in.paths, stdin); {
	case len(in.paths) == 0 || slices.Contains(in.paths, ""):
		return errors.New("-f is required, with a file, a folder or -")
	case i >= 0 && slices.Contains(in.paths[i+1:], stdin):
		return errors.New("-f - may be given only once")
	case len(validation.IsDNS1123Subdomain(in.pool)) > 0:
		return fmt.Errorf("--pool %q is not the name of a pool: use lower-case letters, digits, dashes and dots", in.pool)
	}
	return nil
}

// read reports the faults of all inputs, not only of the first.
func (in *inputs) read(cmd *cobra.Command) (*manifest.Set, error) {
	var (
		set  manifest.Set
		errs []error
	)
	for _, path := range in.paths {
		before := set.Len()
		var err error
		if path == stdin {
			path = "standard input"
			err = readStream(&set, path, cmd.InOrStdin())
		} else {
			err = readPath(cmd, &set, path)
		}
		// A pipe whose writer has failed must not pass for configs that were deleted.
		if err == nil && set.Len() == before {
			err = fmt.Errorf("%s: holds no object", path)
		}
		errs = append(errs, err)
	}
	return &set, errors.Join(errs...)
}

// readPath reads a file, or the manifests directly in a folder, as kubectl does.
func readPath(cmd *cobra.Command, set *manifest.Set, path string) error {
	if !isDir(path) {
		return readFile(set, path)
	}
	entries, err := os.ReadDir(path)
	errs := []error{err}
	for _, entry := range entries {
		switch name := filepath.Join(path, entry.Name()); {
		case isDir(name):
			if !strings.HasPrefix(entry.Name(), ".") {
				warn(cmd, "skipped the folder "+name+"; give it a -f of its own")
			}
		case slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			errs = append(errs, readFile(set, name))
		}
	}
	return errors.Join(errs...)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func readFile(set *manifest.Set, name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(readStream(set, name, file), file.Close())
}

func readStream(set *manifest.Set, name string, stream io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(stream, manifest.MaxSize+1))
	if err != nil {
		return fmt.Errorf("reading %s: %w", name, err)
	}
	return set.Add(name, data)
}
