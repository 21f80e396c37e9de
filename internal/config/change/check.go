package change

import (
	"errors"
	"fmt"
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_5/types"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/field"
	"github.com/machinist-dev/machinist/internal/config/ignition"
	"github.com/machinist-dev/machinist/internal/config/kernelargs"
)

// A host stops at its first refusal, and names the path or unit. This file checks
// the same rules with no host, and reports every error with its field.

type errorList struct{ field.Errors }

func (r *errorList) add(at string, err error) {
	if refused, ok := errors.AsType[*RefusedError](err); ok {
		r.Addf(at, "%s", refused.Reason)
	} else if err != nil {
		r.Addf(at, "%v", err)
	}
}

func (r *errorList) addArgument(at, entry string) {
	if _, err := kernelargs.Parse([]string{entry}); err != nil {
		r.add(at, err)
	} else {
		r.add(at, checkGuardArgument(entry))
	}
}

// CheckFields finds what every host would refuse in a spec, outside its Ignition document.
func CheckFields(spec mcfgv1.MachineConfigSpec) field.Errors {
	var found errorList
	for i, entry := range spec.KernelArguments {
		found.addArgument(field.Index("spec.kernelArguments", i), entry)
	}
	if len(found.Errors) == 0 {
		_, err := kernelargs.Parse(spec.KernelArguments)
		found.add("spec.kernelArguments", err)
	}
	for i, name := range spec.Extensions {
		if strings.TrimSpace(name) != "" {
			found.add(field.Index("spec.extensions", i), CheckExtensions([]string{name}))
		}
	}
	if spec.OSImageURL != "" {
		found.add("spec.osImageURL", CheckImageURL(spec.OSImageURL))
	}
	return found.Errors
}

// CheckIgnition finds what every host would refuse in an Ignition document. It is an ignition.Check.
func CheckIgnition(config types.Config) field.Errors {
	var found errorList
	hasAccounts := slices.ContainsFunc(config.Passwd.Users, func(u types.PasswdUser) bool { return u.Name != "" }) ||
		slices.ContainsFunc(config.Passwd.Groups, func(g types.PasswdGroup) bool { return g.Name != "" })
	stored := map[string]Entry{}
	for at, entry := range Entries(config) {
		other, taken := stored[entry.Path]
		if entry.Unit == "" {
			stored[entry.Path], at = entry, at+".path"
		} else if taken && entry.Kind != File && (other.Kind != entry.Kind || other.Target != entry.Target) {
			// The library sees this clash only for a unit or drop-in with contents.
			found.add(at, fmt.Errorf("masks or removes %q, which storage also sets; keep one of the two", entry.Path))
		}
		found.add(at, entry.check())
		if hasAccounts && entry.Kind != Directory && slices.Contains(accountDatabases, entry.Path) {
			found.add(at, errors.New(SharedWithAccounts))
		}
	}
	ignition.EachNode(config, func(kind string, i int, n *types.Node) {
		found.add(field.Index("storage."+kind, i)+".user.id", checkID(n.User.ID))
		found.add(field.Index("storage."+kind, i)+".group.id", checkID(n.Group.ID))
	})
	for i, link := range config.Storage.Links {
		found.add(field.Index("storage.links", i)+".hard", checkNotHard(link))
	}
	for i, user := range config.Passwd.Users {
		found.Errors = append(found.Errors, CheckUser(user).Below(field.Index("passwd.users", i))...)
	}
	for i, group := range config.Passwd.Groups {
		found.Errors = append(found.Errors, CheckGroup(group).Below(field.Index("passwd.groups", i))...)
	}
	for i, entry := range config.KernelArguments.ShouldExist {
		found.addArgument(field.Index("kernelArguments.shouldExist", i), string(entry))
	}
	found.add("kernelArguments.shouldNotExist", checkNoRemovals(config))
	return found.Errors
}

// Entries yields what a document asks for at each path, with the field that asks.
// Of the files in storage, only those that systemd reads as units have their contents.
func Entries(config types.Config) iter.Seq2[string, Entry] {
	return func(yield func(string, Entry) bool) {
		more := true
		give := func(at string, entry Entry) { more = more && yield(at, entry) }
		for i, file := range config.Storage.Files {
			entry := newEntry(File, file.Node)
			if _, isUnit := inUnitDir(entry.Path); isUnit {
				// Contents that cannot be read are reported by ignition.Parse.
				entry.Contents, _ = ignition.Contents(file.Contents)
			}
			give(field.Index("storage.files", i), entry)
		}
		for i, dir := range config.Storage.Directories {
			give(field.Index("storage.directories", i), newEntry(Directory, dir.Node))
		}
		for i, link := range config.Storage.Links {
			give(field.Index("storage.links", i), linkEntry(link))
		}
		for i, unit := range config.Systemd.Units {
			at := field.Index("systemd.units", i)
			if !ignition.IsUnitName(unit.Name) {
				continue
			}
			if entry := UnitEntry(unit); entry.Kind != Absent {
				give(at, entry)
			}
			for j, dropin := range unit.Dropins {
				if ignition.IsDropinName(dropin.Name) {
					give(field.Index(at+".dropins", j), DropinEntry(unit, dropin))
				}
			}
		}
	}
}

var (
	// packageName matches Debian and RPM names, but no option, glob or path.
	packageName = regexp.MustCompile(`^\w[\w+.-]*$`)
	// imageName is [HOST[:PORT]/]PATH[:TAG][@DIGEST], as the OCI distribution specification has it.
	imageName = regexp.MustCompile(`^([a-zA-Z0-9][a-zA-Z0-9.-]*(:[0-9]+)?/)?` +
		`[a-z0-9][a-z0-9._-]*(/[a-z0-9][a-z0-9._-]*)*(:\w[\w.-]{0,127})?(@[a-z0-9]+:[a-f0-9]{32,})?$`)
)

// CheckExtensions refuses an extension that is not a valid package name.
func CheckExtensions(extensions []string) error {
	for _, name := range extensions {
		if len(name) > 255 || !packageName.MatchString(name) {
			// It is not quoted, since it may be a URL with a token.
			return RefuseConfig("spec.extensions", "must be a package name: that has letters, digits and _+.- and starts with none of +.-")
		}
		if ext := path.Ext(name); ext == ".rpm" || ext == ".deb" {
			return RefuseConfig("spec.extensions", "%q names a file, not a package", name)
		}
	}
	return nil
}

// CheckImageURL refuses anything but the name of an image in a registry. It does
// not quote the value, which might hold a password.
func CheckImageURL(url string) error {
	if !imageName.MatchString(url) {
		return RefuseConfig("spec.osImageURL", "must be an image name such as example.com/os:1 or example.com/os@sha256:DIGEST")
	}
	return nil
}
