// Package merge turns the MachineConfigs that a pool selects into one rendered
// config, and names it after its content. It is the only renderer.
package merge

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/ignition"
)

// MaxSize bounds a rendered spec as JSON: etcd's default limit on a request,
// less room for the object's metadata.
const MaxSize = 1536<<10 - 8<<10

// Rendered is the result of a merge.
type Rendered struct {
	Name string
	Spec mcfgv1.MachineConfigSpec
	// Sources names the inputs in merge order. Later ones win.
	Sources []string
}

// Render merges a pool's inputs, given in any order. When inputs are at fault,
// the error is of type Faults.
func Render(pool string, configs []mcfgv1.MachineConfig) (Rendered, error) {
	if len(configs) == 0 {
		return Rendered{}, errors.New("spec.machineConfigSelector: selects no MachineConfig; a custom pool normally selects the role worker as well as its own")
	}
	var (
		result Rendered
		inputs []input
		faults Faults
	)
	for _, config := range inOrder(configs) {
		in, found := validate(config)
		inputs, faults = append(inputs, in), append(faults, found...)
		result.Sources = append(result.Sources, config.Name)
	}
	if len(faults) > 0 {
		return Rendered{}, faults
	}

	merged := mergeIgnition(inputs)
	result.Spec = mergeFields(inputs)
	var err error
	if result.Spec.Config.Raw, err = json.Marshal(merged); err != nil {
		return Rendered{}, err
	}
	if err := checkSize(result.Spec, inputs); err != nil {
		return Rendered{}, err
	}
	result.Name, err = Name(pool, result.Spec)
	if found, ok := errors.AsType[ignition.Faults](err); ok {
		return Rendered{}, blame(found, merged, inputs)
	}
	if over := len(result.Name) - validation.DNS1123SubdomainMaxLength; over > 0 {
		return Rendered{}, fmt.Errorf("metadata.name: is %d characters too long to be part of a rendered config's name", over)
	}
	return result, err
}

func mergeIgnition(inputs []input) types.Config {
	configs := make([]types.Config, len(inputs))
	for i, in := range inputs {
		configs[i] = in.parsed
	}
	merged := ignition.Merge(configs...)
	for i := range merged.Storage.Files {
		// Ignition forbids overwrite on a file without a source.
		if f := &merged.Storage.Files[i]; f.Overwrite == nil && f.Contents.Source != nil {
			f.Overwrite = new(true)
		}
	}
	// An empty value has now done its work of cancelling an earlier one.
	for i := range merged.Systemd.Units {
		if u := &merged.Systemd.Units[i]; ptr.Deref(u.Contents, "") == "" {
			u.Contents = nil
		}
	}
	for i := range merged.Passwd.Users {
		if u := &merged.Passwd.Users[i]; ptr.Deref(u.PasswordHash, "") == "" {
			u.PasswordHash = nil
		}
	}
	return merged
}

func mergeFields(inputs []input) mcfgv1.MachineConfigSpec {
	spec := mcfgv1.MachineConfigSpec{KernelType: defaultKernel}
	for _, in := range inputs {
		spec.KernelArguments = appendFilled(spec.KernelArguments, in.Spec.KernelArguments)
		spec.Extensions = appendFilled(spec.Extensions, in.Spec.Extensions)
		spec.FIPS = spec.FIPS || in.Spec.FIPS
		if in.Spec.KernelType != defaultKernel {
			spec.KernelType = cmp.Or(in.Spec.KernelType, spec.KernelType)
		}
		// In a dump of an OpenShift cluster, generated configs name that cluster's OS.
		if _, generated := in.Annotations[mcfgv1.GeneratedByControllerVersionAnnotation]; !generated {
			spec.OSImageURL = cmp.Or(in.Spec.OSImageURL, spec.OSImageURL)
			spec.BaseOSExtensionsContainerImage = cmp.Or(in.Spec.BaseOSExtensionsContainerImage, spec.BaseOSExtensionsContainerImage)
		}
	}
	return spec
}

func appendFilled(list, more []string) []string {
	for _, s := range more {
		if strings.TrimSpace(s) != "" {
			list = append(list, s)
		}
	}
	return list
}

func checkSize(spec mcfgv1.MachineConfigSpec, inputs []input) error {
	raw, err := json.Marshal(spec)
	if err != nil || len(raw) <= MaxSize {
		return err
	}
	size := func(in input) int {
		return len(in.Spec.Config.Raw) + len(strings.Join(slices.Concat(in.Spec.KernelArguments, in.Spec.Extensions), " "))
	}
	bySize := slices.SortedStableFunc(slices.Values(inputs), func(a, b input) int { return cmp.Compare(size(b), size(a)) })
	var largest []string
	for _, in := range bySize[:min(3, len(bySize))] {
		largest = append(largest, fmt.Sprintf("%q (%d bytes)", in.Name, size(in)))
	}
	return fmt.Errorf("the rendered config would be %d bytes, and the limit is %d; compress large files with gzip or move them out of the largest inputs: %s",
		len(raw), MaxSize, strings.Join(largest, ", "))
}

// IsEmpty reports whether a spec asks nothing of a host. One that cannot be
// parsed is not empty.
func IsEmpty(spec mcfgv1.MachineConfigSpec) bool {
	spec.BaseOSExtensionsContainerImage = ""
	form, err := canonical(spec)
	return err == nil && len(form) == 0
}
