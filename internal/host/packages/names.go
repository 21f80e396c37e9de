package packages

import (
	"regexp"
	"slices"
	"strings"

	"github.com/machinist-dev/machinist/internal/config/change"
)

var debianName = regexp.MustCompile(`^[a-z0-9][a-z0-9+.-]+$`)

func rpmPackages(extensions []string) []string {
	var names []string
	for _, extension := range extensions {
		switch extension {
		case "ipsec":
			names = append(names, "NetworkManager-libreswan", "libreswan")
		case "kerberos":
			names = append(names, "krb5-workstation", "libkadm5")
		case "kernel-devel":
			names = append(names, "kernel-devel", "kernel-headers")
		case "sandboxed-containers":
			names = append(names, "kata-containers")
		case "two-node-ha":
			names = append(names, "fence-agents-all", "pacemaker", "pcs")
		default:
			names = append(names, extension)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (a apt) Packages(extensions []string) ([]string, error) {
	var names []string
	for _, extension := range extensions {
		switch extension {
		case "ipsec":
			names = append(names, "libreswan")
		case "kerberos":
			names = append(names, "krb5-user")
		case "kernel-devel":
			release, err := a.host.ReadFile("/proc/sys/kernel/osrelease")
			if err != nil {
				return nil, err
			}
			names = append(names, "linux-headers-"+strings.TrimSpace(string(release)))
		case "sandboxed-containers":
			return nil, change.RefuseHost(Field, "%q stands for Kata Containers, which Debian and Ubuntu do not package", extension)
		case "two-node-ha":
			names = append(names, "fence-agents", "pacemaker", "pcs")
		default:
			names = append(names, extension)
		}
	}
	for _, name := range names {
		if !debianName.MatchString(name) {
			return nil, change.RefuseHost(Field, "this host uses apt, where %q is not a valid package name", name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
