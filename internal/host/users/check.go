package users

import (
	"fmt"
	"math"
	"path"
	"regexp"
	"strings"
	"unicode"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	"k8s.io/utils/ptr"

	"github.com/machinist-dev/machinist/internal/plan"
)

// validName cannot be taken for an option, a number, a path or a line of NIS.
var validName = regexp.MustCompile(`^[0-9]*[a-zA-Z_][a-zA-Z0-9_.@-]*\$?$`)

func userField(name, field string) string {
	return fmt.Sprintf("spec.config.passwd.users[%q].%s", name, field)
}

func groupField(name, field string) string {
	return fmt.Sprintf("spec.config.passwd.groups[%q].%s", name, field)
}

// check refuses what is wrong on any host. It quotes no value but names.
func check(config types.Passwd) error {
	var errs []error
	for _, g := range config.Groups {
		errs = append(errs,
			checkName(groupField(g.Name, "name"), g.Name),
			checkID(groupField(g.Name, "gid"), g.Gid),
			checkText(groupField(g.Name, "passwordHash"), g.PasswordHash))
	}
	for _, u := range config.Users {
		errs = append(errs, checkUser(u)...)
	}
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

func checkUser(u types.PasswdUser) []error {
	errs := []error{
		checkName(userField(u.Name, "name"), u.Name),
		checkID(userField(u.Name, "uid"), u.UID),
		checkText(userField(u.Name, "passwordHash"), u.PasswordHash),
		checkText(userField(u.Name, "gecos"), u.Gecos),
		checkPath(userField(u.Name, "homeDir"), u.HomeDir),
		checkPath(userField(u.Name, "shell"), u.Shell),
	}
	if u.PrimaryGroup != nil {
		errs = append(errs, checkGroup(userField(u.Name, "primaryGroup"), *u.PrimaryGroup))
	}
	for i, group := range u.Groups {
		errs = append(errs, checkGroup(userField(u.Name, fmt.Sprintf("groups[%d]", i)), string(group)))
	}
	for i, key := range u.SSHAuthorizedKeys {
		if strings.ContainsFunc(strings.TrimSpace(string(key)), func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
			errs = append(errs, plan.RefuseConfig(userField(u.Name, fmt.Sprintf("sshAuthorizedKeys[%d]", i)),
				"must be one line with no control character; list each key by itself"))
		}
	}
	return errs
}

func checkName(subject, name string) error {
	// That is the room for a name in utmp(5).
	const nameMax = 32
	if len(name) > nameMax || !validName.MatchString(name) {
		return plan.RefuseConfig(subject,
			"must be at most %d letters, digits and _.@- that start with a letter or _, after any digits", nameMax)
	}
	return nil
}

// checkGroup checks a reference to a group, which is its name or its number.
func checkGroup(subject, group string) error {
	if _, numeric := (entry{group}).number(0); numeric {
		return nil
	}
	return checkName(subject, group)
}

func checkID(subject string, id *int) error {
	if n := int64(ptr.Deref(id, 0)); n < 0 || n >= math.MaxUint32 {
		return plan.RefuseConfig(subject, "%d is not a valid ID", n)
	}
	return nil
}

func checkText(subject string, text *string) error {
	if strings.ContainsFunc(ptr.Deref(text, ""), func(r rune) bool { return r == ':' || unicode.IsControl(r) }) {
		return plan.RefuseConfig(subject, "must not hold a colon, a line break or another control character")
	}
	return nil
}

func checkPath(subject string, name *string) error {
	if name != nil && !path.IsAbs(*name) {
		return plan.RefuseConfig(subject, "must be an absolute path")
	}
	return checkText(subject, name)
}
