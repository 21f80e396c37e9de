package validate

import (
	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/config/render"
)

// ControllerConfig judges all of a ControllerConfig but the Secret that it names.
func ControllerConfig(cc *mcfgv1.ControllerConfig) Report {
	r := Report{Errors: render.CheckMetadata(cc)}
	r.requireName(cc.Name, mcfgv1.ControllerConfigName)
	_, err := generate.BaseConfigs(cc, nil)
	r.refuse(err)
	r.warnNoEffect(generate.WithoutEffect(cc.Spec)...)
	return r
}

func (r *Report) requireName(name, only string) {
	if name != only {
		r.Errors.Addf("metadata.name", "must be %s, the only one that is read", only)
	}
}
