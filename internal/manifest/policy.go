package manifest

import (
	"path"
	"regexp"

	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
)

var unitName = regexp.MustCompile(
	`^[a-zA-Z0-9:._\\-]+(@[a-zA-Z0-9:._\\@-]*)?\.(service|socket|device|mount|automount|swap|target|path|timer|snapshot|slice|scope)$`)

// Policy returns the inputs' own disruption policy, which may be empty.
func (s *Set) Policy() operatorv1.NodeDisruptionPolicy {
	if s.Configuration == nil {
		return operatorv1.NodeDisruptionPolicy{}
	}
	return s.Configuration.Spec.NodeDisruptionPolicy
}

// checkPolicy stands in for the CRD's rules. Without them a misspelt action
// would cost a reboot, and a missing one nothing.
func (f *findings) checkPolicy(policy operatorv1.NodeDisruptionPolicy) {
	const top = "spec.nodeDisruptionPolicy"
	seen := map[string]bool{}
	checkEntry := func(at, field, key string, actions operatorv1.Actions) {
		if seen[key] {
			f.addf(child(at, field), "is a duplicate of an earlier entry's")
		}
		if seen[key] = true; actions == nil {
			f.addf(at+".actions", "is missing")
		}
		f.checkActions(at+".actions", actions)
	}
	for i, file := range policy.Files {
		at := element(top+".files", i)
		if !path.IsAbs(file.Path) {
			f.addf(at+".path", "must be absolute")
		}
		checkEntry(at, "path", file.Path, file.Actions)
	}
	for i, unit := range policy.Units {
		at := element(top+".units", i)
		f.checkUnit(at+".name", unit.Name)
		checkEntry(at, "name", string(unit.Name), unit.Actions)
	}
	f.checkActions(top+".sshkey.actions", policy.SSHKey.Actions)
}

func (f *findings) checkActions(at string, actions operatorv1.Actions) {
	for i, action := range actions {
		at := element(at, i)
		switch action.Type {
		case operatorv1.ActionReboot, operatorv1.ActionNone:
			if len(actions) > 1 {
				f.addf(at+".type", "%s must be the only action", action.Type)
			}
		case operatorv1.ActionDrain, operatorv1.ActionDaemonReload, operatorv1.ActionReload, operatorv1.ActionRestart:
		default:
			f.addf(at+".type", "must be Reboot, Drain, Reload, Restart, DaemonReload or None")
			continue
		}
		checkService := func(field string, service *operatorv1.Service, t operatorv1.ActionType) {
			if (service != nil) != (action.Type == t) {
				f.addf(child(at, field), "must be given exactly when type is %s", t)
			} else if service != nil {
				f.checkUnit(child(at, field)+".serviceName", service.ServiceName)
			}
		}
		checkService("reload", action.Reload, operatorv1.ActionReload)
		checkService("restart", action.Restart, operatorv1.ActionRestart)
	}
}

func (f *findings) checkUnit(at string, name operatorv1.UnitName) {
	if !unitName.MatchString(string(name)) {
		f.addf(at, "must be the full name of a unit, such as chrony.service")
	}
}
