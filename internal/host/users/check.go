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
		if errs := change.CheckGroup(g); len(errs) > 0 {
			return change.RefuseConfig(groupField(g.Name, errs[0].Path), "%s", errs[0].Cause)
		}
	}
	for _, u := range config.Users {
		if errs := change.CheckUser(u); len(errs) > 0 {
			return change.RefuseConfig(userField(u.Name, errs[0].Path), "%s", errs[0].Cause)
		}
	}
	return nil
}
