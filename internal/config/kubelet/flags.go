package kubelet

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Flags are those of a kubelet's command line, by name, with no dashes in front.
type Flags map[string]string

// ParseFlags reads a kubelet's arguments. The kubelet takes nothing but flags, so
// a word with no dash is the value of the flag before it.
func ParseFlags(args []string) Flags {
	flags, last := Flags{}, ""
	for _, arg := range args {
		if level, ok := strings.CutPrefix(arg, "-v"); ok && level != "" {
			arg = "--v=" + strings.TrimPrefix(level, "=")
		}
		if !strings.HasPrefix(arg, "--") && arg != "-v" {
			flags[last] = arg
			continue
		}
		name, value, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if last = strings.ReplaceAll(name, "_", "-"); !hasValue {
			value = "true"
		}
		if earlier := flags[last]; last == "feature-gates" && earlier != "" {
			value = earlier + "," + value
		}
		flags[last] = value
	}
	return flags
}

// irregularFlags are those whose setting is not their own name in camel case.
var irregularFlags = map[string]string{
	"anonymous-auth":                               "authentication.anonymous.enabled",
	"authentication-token-webhook":                 "authentication.webhook.enabled",
	"authentication-token-webhook-cache-ttl":       "authentication.webhook.cacheTTL",
	"authorization-mode":                           "authorization.mode",
	"authorization-webhook-cache-authorized-ttl":   "authorization.webhook.cacheAuthorizedTTL",
	"authorization-webhook-cache-unauthorized-ttl": "authorization.webhook.cacheUnauthorizedTTL",
	"client-ca-file":                               "authentication.x509.clientCAFile",
	"contention-profiling":                         "enableContentionProfiling",
	"event-qps":                                    "eventRecordQPS",
	"image-gc-high-threshold":                      "imageGCHighThresholdPercent",
	"image-gc-low-threshold":                       "imageGCLowThresholdPercent",
	"kube-api-content-type":                        "contentType",
	"log-flush-frequency":                          "logging.flushFrequency",
	"log-json-info-buffer-size":                    "logging.options.json.infoBufferSize",
	"log-json-split-stream":                        "logging.options.json.splitStream",
	"log-text-info-buffer-size":                    "logging.options.text.infoBufferSize",
	"log-text-split-stream":                        "logging.options.text.splitStream",
	"logging-format":                               "logging.format",
	"manifest-url":                                 "staticPodURL",
	"manifest-url-header":                          "staticPodURLHeader",
	"minimum-image-ttl-duration":                   "imageMinimumGCAge",
	"pod-max-pids":                                 "podPidsLimit",
	"registry-qps":                                 "registryPullQPS",
	"reserved-cpus":                                "reservedSystemCPUs",
	"rotate-server-certificates":                   "serverTLSBootstrap",
	"v":                                            "logging.verbosity",
	"vmodule":                                      "logging.vmodule",
}

// settingOf returns the path of the setting that a flag sets, or "".
func settingOf(flag string) string {
	return cmp.Or(irregularFlags[flag], FieldLike(strings.ReplaceAll(flag, "-", "")))
}

// Override returns a flag that keeps one of the settings from taking effect, and
// the path of that setting. Both are empty if there is none.
func (f Flags) Override(s Settings) (flag, path string) {
	for _, flag := range slices.Sorted(maps.Keys(f)) {
		if flag == "feature-gates" {
			// Gates are the one map that the kubelet combines with its flag.
			for gate := range strings.SplitSeq(f[flag], ",") {
				name, value, _ := strings.Cut(gate, "=")
				if path := "featureGates." + strings.TrimSpace(name); contradicts(strings.TrimSpace(value), s.Get(path)) {
					return flag, path
				}
			}
		} else if path := settingOf(flag); contradicts(f[flag], s.Get(path)) {
			return flag, path
		}
	}
	return "", ""
}

func contradicts(flag string, setting any) bool {
	return setting != nil && fmt.Sprint(setting) != flag
}

// Over returns the settings with the flags applied. Only reserved resources are parsed, and
// other values stay text, which is enough for Disrupts and Lacks.
func (f Flags) Over(s Settings) Settings {
	s = Merge(s)
	for flag, value := range f {
		switch path := settingOf(flag); path {
		case "", "featureGates":
		case "kubeReserved", "systemReserved":
			reserved := map[string]any{}
			for pair := range strings.SplitSeq(value, ",") {
				resource, quantity, _ := strings.Cut(pair, "=")
				reserved[strings.TrimSpace(resource)] = quantity
			}
			s[path] = reserved
		default:
			s[path] = value
		}
	}
	return s
}

// Overridden returns a setting that a later drop-in gives another value, or "".
func (s Settings) Overridden(later Settings) string {
	merged := Merge(s, later)
	for _, name := range s.Names() {
		// What the later one merely adds to an object takes nothing away.
		if !reflect.DeepEqual(merged[name], Merge(merged, s)[name]) {
			return name
		}
	}
	return ""
}
