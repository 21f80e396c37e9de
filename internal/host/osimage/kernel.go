package osimage

import (
	"regexp"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
)

// Requirement is something that a config asks of the kernel, and that Machinist
// can check but not bring about.
type Requirement struct {
	// Setting is the field and its value.
	Setting string

	field, file, lack string
	evidence          *regexp.Regexp
}

// Requirements returns what the fields fips and kernelType ask for.
func Requirements(fips bool, kernelType string) ([]Requirement, error) {
	var all []Requirement
	if fips {
		all = append(all, Requirement{
			Setting: "fips: true", field: "spec.fips", lack: "is not in FIPS mode, which is chosen when the OS is installed",
			file: "/proc/sys/crypto/fips_enabled", evidence: regexp.MustCompile(`^1\s*$`),
		})
	}
	kernel := Requirement{Setting: "kernelType: " + kernelType, field: "spec.kernelType"}
	switch kernelType {
	case "", "default":
		return all, nil
	case "realtime":
		kernel.lack = "does not run a realtime kernel, and Machinist does not replace kernels"
		kernel.file, kernel.evidence = "/proc/version", regexp.MustCompile(`\bPREEMPT[_ ]RT\b`)
	case "64k-pages":
		kernel.lack = "does not run a kernel with 64k pages, and Machinist does not replace kernels"
		kernel.file, kernel.evidence = "/proc/1/smaps", regexp.MustCompile(`(?m)^KernelPageSize:\s+64 kB$`)
	default:
		return nil, change.RefuseConfig(kernel.field, "%q is not one of default, realtime and 64k-pages", kernelType)
	}
	return append(all, kernel), nil
}

// Check refuses a host that does not meet the requirement.
func (r Requirement) Check(h *host.Host) error {
	data, err := h.ReadOptional(r.file)
	if err == nil && !r.evidence.Match(data) {
		return change.RefuseHost(r.field, "by %s, this host %s", r.file, r.lack)
	}
	return err
}
