package change

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_5/types"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/ignition"
	"github.com/machinist-dev/machinist/internal/config/kernelargs"
	"github.com/machinist-dev/machinist/internal/config/kubelet"
)

// Config is a MachineConfig's spec with its Ignition document parsed.
type Config struct {
	Spec     mcfgv1.MachineConfigSpec
	Ignition types.Config
}

// Parse reads a spec, and refuses the parts of it that Machinist does not apply.
func Parse(spec mcfgv1.MachineConfigSpec) (Config, error) {
	ign, err := ignition.Parse(spec.Config.Raw)
	if err != nil {
		return Config{}, RefuseConfig("spec.config", "%v", err)
	}
	config := Config{Spec: spec, Ignition: ign}
	return config, checkGuardArgument(strings.Join(config.WrittenArguments(), " "))
}

// WrittenArguments returns the kernel arguments of the spec and of Ignition, unparsed.
func (c Config) WrittenArguments() []string {
	entries := slices.Clone(c.Spec.KernelArguments)
	for _, entry := range c.Ignition.KernelArguments.ShouldExist {
		entries = append(entries, string(entry))
	}
	return entries
}

// KernelArguments returns the spec's arguments, and then those of Ignition's that it lacks.
func (c Config) KernelArguments() (kernelargs.Arguments, error) {
	if err := checkNoRemovals(c.Ignition); err != nil {
		return nil, err
	}
	wanted, err := kernelargs.Parse(c.Spec.KernelArguments)
	if err != nil {
		return nil, RefuseConfig("spec.kernelArguments", "%v", err)
	}
	for _, entry := range c.Ignition.KernelArguments.ShouldExist {
		args, err := kernelargs.Parse([]string{string(entry)})
		if err != nil {
			return nil, RefuseConfig("spec.config.kernelArguments.shouldExist", "%v", err)
		}
		if len(wanted.Missing(args)) > 0 {
			wanted = append(wanted, args...)
		}
	}
	return wanted, nil
}

func checkNoRemovals(config types.Config) error {
	if slices.ContainsFunc(config.KernelArguments.ShouldNotExist, func(arg types.KernelArgument) bool { return arg != "" }) {
		return RefuseConfig("spec.config.kernelArguments.shouldNotExist", "Machinist removes only the arguments that it has added")
	}
	return nil
}

// KubeletSettings combines the settings that a config's entries hold, by the order of their paths.
func KubeletSettings(entries []Entry) (kubelet.Settings, error) {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool {
		return e.Kind != File || path.Dir(e.Path) != KubeletConfigDir
	})
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Path, b.Path) })
	var wanted kubelet.Settings
	for _, entry := range entries {
		settings, err := kubelet.Parse(entry.Contents)
		if err != nil {
			return nil, RefuseConfig(subjectOf(entry.Path), "%v", err)
		}
		wanted = kubelet.Merge(wanted, settings)
	}
	return wanted, nil
}
