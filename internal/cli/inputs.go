package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/manifest"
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
	case slices.ContainsFunc(in.paths, isURL):
		return errors.New("-f takes no URL; download the manifests first, or pipe them to -f -")
	case i >= 0 && slices.Contains(in.paths[i+1:], stdin):
		return errors.New("-f - may be given only once")
	}
	return nil
}

// isURL finds what kubectl would fetch. As a missing file it would be quoted, with any token in it.
func isURL(path string) bool {
	return strings.HasPrefix(path, "http://") || strings.HasPrefix(path, "https://")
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
	set, warnings, err := in.read(cmd)
	warn(cmd, warnings...)
	if err != nil {
		// What was not read may be a pool or a label, so any config's faults may matter.
		return nil, manifest.Rendered{}, errors.Join(err, set.Validate().Err())
	}
	rendered, err := set.Render(in.pool)
	warn(cmd, rendered.Warnings...)
	return set, rendered, err
}

// read reports the faults of all inputs, not only of the first. Its warnings are about what folders hold.
func (in *inputs) read(cmd *cobra.Command) (_ *manifest.Set, warnings []string, _ error) {
	reader := inputReader{inputs: *in}
	var errs []error
	for _, path := range in.paths {
		errs = append(errs, reader.readPath(path, cmd.InOrStdin()))
	}
	return &reader.set, reader.warnings, errors.Join(errs...)
}
