package packages

import (
	"regexp"
	"slices"
	"strings"

	"github.com/machinist-dev/machinist/internal/config/change"
)

var debianName = regexp.MustCompile(`^[a-z0-9][a-z0-9+.-]+$`)

// expand returns the sorted packages of extensions. One that is not a bundle is a package's name.
func expand(extensions []string, bundles map[string][]string) []string {
	var names []string
	for _, extension := range extensions {
		if bundle, ok := bundles[extension]; ok {
			names = append(names, bundle...)
		} else {
			names = append(names, extension)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func rpmPackages(extensions []string) []string {
	return expand(extensions, map[string][]string{
		"ipsec":                {"NetworkManager-libreswan", "libreswan"},
		"kerberos":             {"krb5-workstation", "libkadm5"},
		"kernel-devel":         {"kernel-devel", "kernel-headers"},
		"sandboxed-containers": {"kata-containers"},
		"two-node-ha":          {"fence-agents-all", "pacemaker", "pcs"},
	})
}

func (a apt) Packages(extensions []string) ([]string, error) {
	release, err := a.host.ReadFile("/proc/sys/kernel/osrelease")
	if err != nil && slices.Contains(extensions, "kernel-devel") {
		return nil, err
	}
	names := expand(extensions, map[string][]string{
		"ipsec":        {"libreswan"},
		"kerberos":     {"krb5-user"},
		"kernel-devel": {"linux-headers-" + strings.TrimSpace(string(release))},
		"two-node-ha":  {"fence-agents", "pacemaker", "pcs"},
	})
	for _, name := range names {
		if name == "sandboxed-containers" {
			return nil, change.RefuseHost(Field, "%q stands for Kata Containers, which Debian and Ubuntu do not package", name)
		} else if !debianName.MatchString(name) {
			return nil, change.RefuseHost(Field, "this host uses apt, where %q is not a valid package name", name)
		}
	}
	return names, nil
}
