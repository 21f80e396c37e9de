package generate

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/coreos/ignition/v2/config/v3_5/types"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
)

const proxyEnvironmentPath = "/etc/machinist/proxy.env"

// proxyFiles puts the settings in an environment file, and points the services
// at it. Unlike Environment= in a unit, such a file expands no % specifiers,
// and can keep a proxy's password from the host's other users.
func proxyFiles(proxy *mcfgv1.Proxy) ([]types.File, error) {
	if proxy == nil {
		return nil, nil
	}
	var (
		environment []byte
		errs        []error
	)
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "`", "\\`", `$`, `\$`)
	for _, setting := range []struct{ field, variable, value string }{
		{"httpProxy", "HTTP_PROXY", proxy.HTTPProxy},
		{"httpsProxy", "HTTPS_PROXY", proxy.HTTPSProxy},
		{"noProxy", "NO_PROXY", proxy.NoProxy},
	} {
		value := strings.TrimSpace(setting.value)
		if value == "" {
			continue
		}
		// systemd will not start a service whose environment file is not clean UTF-8.
		if strings.ContainsFunc(value, func(r rune) bool { return r > unicode.MaxASCII || unicode.IsControl(r) }) {
			errs = append(errs, fmt.Errorf("spec.proxy.%s: must be one line of printable ASCII; percent-encode other characters", setting.field))
		}
		if len(value) > maxProxyValue {
			errs = append(errs, fmt.Errorf("spec.proxy.%s: is longer than %d bytes", setting.field, maxProxyValue))
		}
		// Programs disagree on the case of these variables.
		for _, name := range []string{setting.variable, strings.ToLower(setting.variable)} {
			environment = fmt.Appendf(environment, "%s=\"%s\"\n", name, escape.Replace(value))
		}
	}
	if len(environment) == 0 || len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	files := []types.File{file(proxyEnvironmentPath, 0o600, environment)}
	// Plain files, not unit entries: no host has all of these services.
	dropin := []byte("[Service]\nEnvironmentFile=-" + proxyEnvironmentPath + "\n")
	for _, service := range []string{"containerd", "crio", "docker", "k3s", "k3s-agent", "kubelet", "rke2-agent", "rke2-server"} {
		files = append(files, file("/etc/systemd/system/"+service+".service.d/10-machinist-proxy.conf", 0o644, dropin))
	}
	return files, nil
}

// maxProxyValue is well below 128 KiB. Linux refuses to start a program with a larger variable.
const maxProxyValue = 64 << 10
