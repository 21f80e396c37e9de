package merge

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	"k8s.io/apimachinery/pkg/util/validation"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/ignition"
)

const defaultKernel = "default"

// Fault is one thing that is wrong with one MachineConfig. Its path starts at
// the object's root.
type Fault struct {
	Config string
	ignition.Fault
}

func (f Fault) String() string {
	return fmt.Sprintf("MachineConfig %q: %s", f.Config, f.Fault)
}

// Faults is the error that lists all that is wrong with a pool's inputs, one
// fault to a line.
type Faults []Fault

func (fs Faults) Error() string {
	lines := make([]string, len(fs))
	for i, f := range fs {
		lines[i] = f.String()
	}
	return strings.Join(lines, "\n")
}

// input is a MachineConfig with its Ignition document parsed.
type input struct {
	mcfgv1.MachineConfig
	parsed types.Config
}

// validate finds what is wrong with a config whatever it is merged with.
func validate(config mcfgv1.MachineConfig) (input, Faults) {
	var faults Faults
	add := func(path, cause string) {
		faults = append(faults, Fault{config.Name, ignition.Fault{Path: path, Cause: cause}})
	}
	if len(validation.IsDNS1123Subdomain(config.Name)) > 0 {
		add("metadata.name", "must be 1 to 253 lower-case letters, digits, dashes and dots")
	}
	if len(config.Labels) == 0 {
		add("metadata.labels", "is empty; set "+mcfgv1.RoleLabel+" to say which pools the config is for")
	}
	if !slices.Contains([]string{"", defaultKernel, "realtime", "64k-pages"}, config.Spec.KernelType) {
		add("spec.kernelType", "must be default, realtime or 64k-pages")
	}
	parsed, err := ignition.Parse(config.Spec.Config.Raw)
	if found, ok := errors.AsType[ignition.Faults](err); ok {
		for _, f := range found {
			add(strings.TrimSuffix("spec.config."+f.Path, "."), f.Cause)
		}
	}
	return input{config, parsed}, faults
}

// blame traces the faults of a merged config, which come from combining sound
// inputs, to the last input that has the entry concerned.
func blame(found ignition.Faults, merged types.Config, inputs []input) error {
	entry := func(kind string, i int) string { return fmt.Sprintf("storage.%s[%d]", kind, i) }
	type origin struct{ config, entry string }
	byPath, byEntry := map[string]origin{}, map[string]origin{}
	for _, in := range inputs {
		ignition.EachNode(in.parsed, func(kind string, i int, n types.Node) { byPath[n.Path] = origin{in.Name, entry(kind, i)} })
	}
	ignition.EachNode(merged, func(kind string, i int, n types.Node) { byEntry[entry(kind, i)] = byPath[n.Path] })

	var faults Faults
	for _, f := range found {
		head, field, _ := strings.Cut(f.Path, "]")
		from, ok := byEntry[head+"]"]
		if !ok {
			return fmt.Errorf("the merged config is invalid: %w", found)
		}
		faults = append(faults, Fault{from.config, ignition.Fault{
			Path:  "spec.config." + from.entry + field,
			Cause: f.Cause + ", once merged with the pool's other configs",
		}})
	}
	return faults
}
