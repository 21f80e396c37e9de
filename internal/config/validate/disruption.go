package validate

import (
	"regexp"

	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
	"github.com/machinist-dev/machinist/internal/config/field"
	"github.com/machinist-dev/machinist/internal/config/render"
)

var unitName = regexp.MustCompile(
	`^[a-zA-Z0-9:._\\-]+(@[a-zA-Z0-9:._\\@-]*)?\.(service|socket|device|mount|automount|swap|target|path|timer|snapshot|slice|scope)$`)

// MachineConfiguration repeats the CRD's rules for use with no API server.
// Without them a misspelt action would cost a reboot, and a missing one nothing.
func MachineConfiguration(config *operatorv1.MachineConfiguration) Report {
	const top = "spec.nodeDisruptionPolicy"
	r, policy := Report{Errors: render.CheckMetadata(config)}, config.Spec.NodeDisruptionPolicy
	r.requireName(config.Name, operatorv1.MachineConfigurationName)
	seen := map[string]bool{}
	r.limitEntries(top+".files", len(policy.Files), 50)
	for i, file := range policy.Files {
		at := field.Index(top+".files", i)
		r.checkPath(at+".path", file.Path)
		r.checkUnique(at+".path", file.Path, seen)
		r.checkActions(at+".actions", file.Actions)
	}
	r.limitEntries(top+".units", len(policy.Units), 50)
	for i, unit := range policy.Units {
		at := field.Index(top+".units", i)
		r.checkUnit(at+".name", unit.Name)
		r.checkUnique(at+".name", string(unit.Name), seen)
		r.checkActions(at+".actions", unit.Actions)
	}
	if policy.SSHKey.Actions != nil {
		r.checkActions(top+".sshkey.actions", policy.SSHKey.Actions)
	}
	r.warnNoEffect(ConfigurationFieldsWithoutEffect(config.Spec)...)
	return r
}

// ConfigurationFieldsWithoutEffect names the fields that are set although only OpenShift acts on them.
func ConfigurationFieldsWithoutEffect(spec operatorv1.MachineConfigurationSpec) []string {
	if spec.ManagementState == "Managed" {
		spec.ManagementState = ""
	}
	return field.SetExcept(spec, "nodeDisruptionPolicy")
}

func (r *Report) checkActions(at string, actions operatorv1.Actions) {
	if len(actions) == 0 {
		r.Errors.Addf(at, "is missing; for no action, write [{type: None}]")
	}
	r.limitEntries(at, len(actions), 10)
	for i, action := range actions {
		at := field.Index(at, i)
		switch action.Type {
		case operatorv1.ActionReboot, operatorv1.ActionNone:
			if len(actions) > 1 {
				r.Errors.Addf(at+".type", "%s must be the only action", action.Type)
			}
		case operatorv1.ActionDrain, operatorv1.ActionDaemonReload, operatorv1.ActionReload, operatorv1.ActionRestart:
		default:
			r.Errors.Addf(at+".type", "must be Reboot, Drain, Reload, Restart, DaemonReload or None")
			continue
		}
		checkService := func(key string, service *operatorv1.Service, t operatorv1.ActionType) {
			if (service != nil) != (action.Type == t) {
				r.Errors.Addf(at+"."+key, "must be given exactly when type is %s", t)
			} else if service != nil {
				r.checkUnit(at+"."+key+".serviceName", service.ServiceName)
			}
		}
		checkService("reload", action.Reload, operatorv1.ActionReload)
		checkService("restart", action.Restart, operatorv1.ActionRestart)
	}
}

func (r *Report) checkUnit(at string, name operatorv1.UnitName) {
	if len(name) > 255 || !unitName.MatchString(string(name)) {
		r.Errors.Addf(at, "must be the full name of a unit, such as chrony.service")
	}
}
