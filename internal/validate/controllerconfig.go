package validate

import (
	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/baseconfig"
	"github.com/machinist-dev/machinist/internal/merge"
)

// ControllerConfig judges all of a ControllerConfig but the Secret that it names.
func ControllerConfig(cc *mcfgv1.ControllerConfig) Report {
	r := Report{Faults: merge.CheckMetadata(cc)}
	r.requireName(cc.Name, mcfgv1.ControllerConfigName)
	_, err := baseconfig.Generate(cc, nil)
	r.refuse(err)
	r.warnNoEffect(baseconfig.WithoutEffect(cc.Spec)...)
	return r
}

func (r *Report) requireName(name, only string) {
	if name != only {
		r.refusef("metadata.name", "must be %s, the only one that is read", only)
	}
}
