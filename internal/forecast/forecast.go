// Package forecast says what a change of config will cost, without seeing a host.
package forecast

import (
	"errors"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/kubeletconfig"
	"github.com/machinist-dev/machinist/internal/plan"
)

// Actions returns what a host that matches from needs for to. Where that depends
// on the host, it errs towards a drain: the host may have a package already, or
// not run CRI-O. It cannot know of drift, or of a host's own kernel settings that
// a new file of the same name would hide.
func Actions(from, to mcfgv1.MachineConfigSpec, policy plan.Policy) (plan.Actions, error) {
	before, err := read(from)
	if err != nil {
		return nil, err
	}
	after, err := read(to)
	if err != nil {
		return nil, err
	}

	changes := slices.Concat(before.files.changesTo(after.files), unitChanges(before.Config, after.Config))
	// KubeletConfigs may come and go, and their sum stay the same.
	changes = slices.DeleteFunc(changes, isKubeletSettings)
	if len(before.kubelet)+len(after.kubelet) > 0 && !reflect.DeepEqual(before.kubelet, after.kubelet) {
		changes = append(changes, changeOf(plan.KubeletConfigDir, ""))
	}
	actions, err := policy.Cost(changes, before.files, after.files)
	if err != nil {
		return nil, err
	}
	if !reflect.DeepEqual(before.Ignition.Passwd, after.Ignition.Passwd) {
		actions = actions.With(policy.Passwd()...)
	}
	if bootsDifferently(before, after) || kubeletconfig.MayDisrupt(before.kubelet, after.kubelet) >= kubeletconfig.NewPods {
		actions = actions.With(plan.Action{Type: plan.Reboot})
	}
	return actions, nil
}

// config is all that a spec tells of a host that matches it.
type config struct {
	plan.Config
	files     files
	kubelet   kubeletconfig.Settings
	arguments []string
}

func read(spec mcfgv1.MachineConfigSpec) (config, error) {
	parsed, err := plan.Parse(spec)
	if err != nil {
		return config{}, err
	}
	entries, errEntries := parsed.StorageEntries()
	kubelet, errKubelet := plan.KubeletSettings(entries)
	arguments, errArguments := parsed.KernelArguments()
	return config{
		Config: parsed, files: filesOf(entries, parsed.Ignition.Systemd.Units), kubelet: kubelet, arguments: arguments,
	}, errors.Join(errEntries, errKubelet, errArguments)
}

// bootsDifferently reports a change that no policy can make cheaper than a reboot.
func bootsDifferently(before, after config) bool {
	was, now := before.Spec, after.Spec
	isDefault := func(kernelType string) bool { return kernelType == "" || kernelType == "default" }
	sameKernel := was.KernelType == now.KernelType || (isDefault(was.KernelType) && isDefault(now.KernelType))
	return !sameKernel || was.OSImageURL != now.OSImageURL || !slices.Equal(before.arguments, after.arguments) ||
		!sets.New(was.Extensions...).Equal(sets.New(now.Extensions...))
}
