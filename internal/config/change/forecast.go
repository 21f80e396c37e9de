package change

import (
	"cmp"
	"errors"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/kubelet"
)

// Forecast returns the actions that take a host from one config to another. Where that depends
// on the host, it assumes the worst: a real host may have a package already, or
// not run CRI-O. It cannot know of drift, or of a host's own kernel settings that
// a new file of the same name would hide.
func Forecast(from, to mcfgv1.MachineConfigSpec, policy Policy) (Actions, error) {
	causes, err := Explain(from, to, policy)
	return causes.Actions(), err
}

// Cause is one difference between two configs, with what it costs.
type Cause struct {
	// Change names a path, a unit or a field. It quotes no contents.
	Change  string
	Actions Actions
}

// Causes are all the differences between two configs, sorted by name.
type Causes []Cause

// Actions returns what the differences cost together.
func (causes Causes) Actions() (actions Actions) {
	for _, cause := range causes {
		actions = actions.With(cause.Actions...)
	}
	return actions
}

// Explain is Forecast, change by change.
func Explain(from, to mcfgv1.MachineConfigSpec, policy Policy) (Causes, error) {
	before, err := read(from)
	if err != nil {
		return nil, err
	}
	after, err := read(to)
	if err != nil {
		return nil, err
	}

	changes := slices.Concat(before.files.changesTo(after.files), unitChanges(before.Config, after.Config))
	// Only the combined settings matter, not which KubeletConfigs they come from.
	changes = slices.DeleteFunc(changes, isKubeletSettings)
	if len(before.kubelet)+len(after.kubelet) > 0 && !reflect.DeepEqual(before.kubelet, after.kubelet) {
		changes = append(changes, changeOf(KubeletConfigDir, ""))
	}
	costs := map[string]Actions{}
	for _, c := range changes {
		actions, err := policy.Cost([]Change{c}, before.files, after.files)
		if err != nil {
			return nil, err
		}
		costs[nameOf(c)] = costs[nameOf(c)].With(actions...)
	}
	if !reflect.DeepEqual(before.Ignition.Passwd, after.Ignition.Passwd) {
		costs["users and groups"] = policy.Passwd()
	}
	for name, differs := range bootDifferences(before, after) {
		if differs {
			costs[name] = costs[name].With(Action{Type: Reboot})
		}
	}

	var causes Causes
	for _, name := range slices.Sorted(maps.Keys(costs)) {
		causes = append(causes, Cause{Change: name, Actions: costs[name]})
	}
	return causes, nil
}

const kubeletSettings = "kubelet settings"

func nameOf(c Change) string {
	switch {
	case c.Unit != "":
		return "unit " + c.Unit
	case c.Entry == KubeletConfigDir:
		return kubeletSettings
	default:
		return c.Entry
	}
}

// config is what a spec says about a host that matches it.
type config struct {
	Config
	files     files
	kubelet   kubelet.Settings
	arguments []string
}

func read(spec mcfgv1.MachineConfigSpec) (config, error) {
	parsed, err := Parse(spec)
	if err != nil {
		return config{}, err
	}
	entries, errEntries := parsed.StorageEntries()
	kubelet, errKubelet := KubeletSettings(entries)
	arguments, errArguments := parsed.KernelArguments()
	return config{
		Config: parsed, files: filesOf(entries, parsed.Ignition.Systemd.Units), kubelet: kubelet, arguments: arguments,
	}, errors.Join(errEntries, errKubelet, errArguments)
}

// bootDifferences has the changes that no policy can make cheaper than a reboot.
func bootDifferences(before, after config) map[string]bool {
	was, now := before.Spec, after.Spec
	return map[string]bool{
		"kernelType":      cmp.Or(was.KernelType, "default") != cmp.Or(now.KernelType, "default"),
		"osImageURL":      was.OSImageURL != now.OSImageURL,
		"kernelArguments": !slices.Equal(before.arguments, after.arguments),
		"extensions":      !sets.New(was.Extensions...).Equal(sets.New(now.Extensions...)),
		kubeletSettings:   kubelet.MayDisrupt(before.kubelet, after.kubelet) >= kubelet.NewPods,
	}
}
