package users

import (
	"fmt"

	"github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/machinist-dev/machinist/internal/config/change"
)

func userField(name, field string) string {
	return fmt.Sprintf("spec.config.passwd.users[%q].%s", name, field)
}

func groupField(name, field string) string {
	return fmt.Sprintf("spec.config.passwd.groups[%q].%s", name, field)
}

// check refuses what is wrong on any host. It quotes no value but names.
func check(config types.Passwd) error {
	for _, g := range config.Groups {
		if faults := change.CheckGroup(g); len(faults) > 0 {
			return change.RefuseConfig(groupField(g.Name, faults[0].Path), "%s", faults[0].Cause)
		}
	}
	for _, u := range config.Users {
		if faults := change.CheckUser(u); len(faults) > 0 {
			return change.RefuseConfig(userField(u.Name, faults[0].Path), "%s", faults[0].Cause)
		}
	}
	return nil
}
