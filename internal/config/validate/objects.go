package validate

import (
	"slices"
	"strconv"

	"github.com/coreos/ignition/v2/config/v3_5/types"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/field"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/config/poolspec"
	"github.com/machinist-dev/machinist/internal/config/render"
)

// MachineConfig checks a config by itself. Among checks it together with others.
func MachineConfig(config *mcfgv1.MachineConfig) Report {
	var r Report
	_, r.Errors = render.Check(config, func(written types.Config) field.Errors {
		for i, f := range written.Storage.Files {
			r.checkMode(field.Index("spec.config.storage.files", i), f.Mode)
		}
		for i, d := range written.Storage.Directories {
			r.checkMode(field.Index("spec.config.storage.directories", i), d.Mode)
		}
		return nil
	})
	if config.Spec.BaseOSExtensionsContainerImage != "" {
		r.warnNoEffect("spec.baseOSExtensionsContainerImage")
	}
	if generate.IsHandMade(config) {
		r.Warnings.Addf("metadata.name", "a cluster would replace it with its own base config; rename it")
	}
	return r
}

// checkMode warns of a decimal mode that was probably meant as octal. Larger ones, such as 644, are errors.
func (r *Report) checkMode(entry string, mode *int) {
	if mode == nil || !slices.Contains([]int{100, 110, 111, 200, 300, 400, 404, 440, 444, 500, 510}, *mode) {
		return
	}
	meant, _ := strconv.ParseInt(strconv.Itoa(*mode), 8, 0)
	r.Warnings.Addf(entry+".mode", "%d is decimal for %#o; if %#o is meant, write that in YAML, or %d in JSON", *mode, *mode, meant, meant)
}

// Pool checks a pool with the code that the controllers read it with.
func Pool(pool *mcfgv1.MachineConfigPool) Report {
	r := Report{Errors: render.CheckMetadata(pool)}
	r.addError(render.CheckPoolName(pool.Name))
	_, err := render.Selector(pool)
	r.addError(err)
	_, err = poolspec.Selector(pool)
	r.addError(err)
	_, err = poolspec.LimitOf(pool, 0)
	r.addError(err)
	r.limitEntries("spec.pinnedImageSets", len(pool.Spec.PinnedImageSets), 100)
	r.warnNoEffect(PoolFieldsWithoutEffect(pool.Spec)...)
	return r
}

// PoolFieldsWithoutEffect names the fields that are set although only OpenShift acts on them.
func PoolFieldsWithoutEffect(spec mcfgv1.MachineConfigPoolSpec) []string {
	var fields []string
	if len(spec.PinnedImageSets) > 0 {
		fields = append(fields, "spec.pinnedImageSets")
	}
	if spec.OSImageStream != nil {
		fields = append(fields, "spec.osImageStream")
	}
	return fields
}

// ControllerConfig checks a ControllerConfig, but not the Secret that it names.
func ControllerConfig(cc *mcfgv1.ControllerConfig) Report {
	r := Report{Errors: render.CheckMetadata(cc)}
	r.requireName(cc.Name, mcfgv1.ControllerConfigName)
	_, err := generate.BaseConfigs(cc, nil)
	r.addError(err)
	r.warnNoEffect(generate.WithoutEffect(cc.Spec)...)
	return r
}
