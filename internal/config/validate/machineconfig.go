package validate

import (
	"slices"
	"strconv"

	"github.com/coreos/ignition/v2/config/v3_5/types"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/field"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/config/render"
)

// MachineConfig judges a config by itself. Among judges it beside others.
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

// checkMode warns of a mode that is usual if its decimal digits are read as
// octal, and unusual as it stands. The larger ones, such as 644, are refused.
func (r *Report) checkMode(entry string, mode *int) {
	if mode == nil || !slices.Contains([]int{100, 110, 111, 200, 300, 400, 404, 440, 444, 500, 510}, *mode) {
		return
	}
	meant, _ := strconv.ParseInt(strconv.Itoa(*mode), 8, 0)
	r.Warnings.Addf(entry+".mode", "%d is decimal for %#o; if %#o is meant, write that in YAML, or %d in JSON", *mode, *mode, meant, meant)
}
