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

// inputs are the manifests that a command is given.
type inputs struct {
	paths     []string
	recursive bool
}

func (in *inputs) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&in.paths, "filename", "f", nil, "a manifest, a folder of manifests, or - for standard input; may be repeated")
	cmd.Flags().BoolVarP(&in.recursive, "recursive", "R", false, "read the subfolders of a folder too")
}

// noPaths refuses arguments, such as those that a shell makes of "-f *.yaml".
func noPaths(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%q needs a -f before it: each file or folder has its own", args[0])
	}
	return nil
}

func (in *inputs) checkUsage() error {
	switch i := slices.Index(in.paths, stdin); {
	case len(in.paths) == 0 || slices.Contains(in.paths, ""):
		return errors.New("-f is required, with a file, a folder or -")
	case i >= 0 && slices.Contains(in.paths[i+1:], stdin):
		return errors.New("-f - may be given only once")
	}
	return nil
}

// poolInputs are manifests, and the pool to render from them.
type poolInputs struct {
	inputs
	pool string
}

func (in *poolInputs) addFlags(cmd *cobra.Command) {
	in.inputs.addFlags(cmd)
	cmd.Flags().StringVar(&in.pool, "pool", mcfgv1.WorkerPool, "the pool whose configs to take")
}

func (in *poolInputs) checkUsage() error {
	if len(validation.IsDNS1123Subdomain(in.pool)) > 0 {
		return fmt.Errorf("--pool %q is not the name of a pool: use lower-case letters, digits, dashes and dots", in.pool)
	}
	return in.inputs.checkUsage()
}

// render prints the warnings.
func (in *poolInputs) render(cmd *cobra.Command) (*manifest.Set, manifest.Rendered, error) {
	set, err := in.read(cmd)
	if err != nil {
		// What was not read may be a pool or a label, so any config's faults may matter.
		return nil, manifest.Rendered{}, errors.Join(err, set.Validate().Err())
	}
	rendered, err := set.Render(in.pool)
	warn(cmd, rendered.Warnings...)
	return set, rendered, err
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
			err = in.readPath(cmd, &set, path)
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
func (in *inputs) readPath(cmd *cobra.Command, set *manifest.Set, path string) error {
	if !isDir(path) {
		return readFile(set, path)
	}
	entries, err := os.ReadDir(path)
	errs := []error{err}
	for _, entry := range entries {
		switch name := filepath.Join(path, entry.Name()); {
		case isDir(name) && strings.HasPrefix(entry.Name(), "."):
		case entry.IsDir() && in.recursive:
			errs = append(errs, in.readPath(cmd, set, name))
		case isDir(name) && in.recursive:
			warn(cmd, "skipped the link "+name+"; give it a -f of its own")
		case isDir(name):
			warn(cmd, "skipped the folder "+name+"; add -R, or give it a -f of its own")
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
	if info, err := os.Stat(name); err == nil && info.Size() > manifest.MaxSize {
		return fmt.Errorf("%s: %w", name, manifest.ErrTooLarge)
	}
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
