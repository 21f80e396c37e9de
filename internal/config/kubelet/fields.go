package kubelet

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"

	"github.com/machinist-dev/machinist/internal/config/field"
)

// FieldLike returns the kubelet's setting that has this name in any case, or "".
func FieldLike(name string) string {
	for f := range reflect.TypeFor[kubeletv1beta1.KubeletConfiguration]().Fields() {
		if tag := field.JSONName(f); strings.EqualFold(tag, name) {
			return tag
		}
	}
	return ""
}

// DropInsSince is the first minor release of Kubernetes 1 whose kubelet reads
// --config-dir without being told that it is an alpha feature.
const DropInsSince = 30

// Since returns the first minor release of Kubernetes 1 that has a setting, if
// that is later than DropInsSince. An older kubelet ignores the setting silently.
func Since(name string) uint {
	return map[string]uint{
		"failCgroupV1":     31,
		"crashLoopBackOff": 32, "singleProcessOOMKill": 32,
		"imagePullCredentialsVerificationPolicy": 33, "mergeDefaultEvictionSettings": 33,
		"preloadedImagesVerificationAllowlist": 33, "userNamespaces": 33,
		"memoryReservationPolicy": 36, "tlsCurvePreferences": 36,
		"defaultPodSysctls": 37,
	}[name]
}

// Disruption is what it takes, beyond a restart, for a kubelet to change its settings.
type Disruption int

const (
	// Harmless means that running pods are not affected.
	Harmless Disruption = iota
	// NewPods means that a pod keeps what it was started with, so the node must be drained.
	NewPods
	// NewCheckpoints means NewPods, and that the kubelet would refuse to start
	// from what its CPU and memory managers have recorded.
	NewCheckpoints
)

// Disrupts compares all of a kubelet's settings before and after a change.
func Disrupts(before, after Settings) Disruption {
	differ := func(paths ...string) bool {
		return slices.ContainsFunc(paths, func(path string) bool {
			return !reflect.DeepEqual(before.orDefault(path), after.orDefault(path))
		})
	}
	return disruption(differ, after.pinsCPUs(), after.pinsMemory())
}

// MayDisrupt is the worst that Disrupts could return on any host, whatever
// settings of its own the host has.
func MayDisrupt(before, after Settings) Disruption {
	differ := func(paths ...string) bool {
		return slices.ContainsFunc(paths, func(path string) bool { return !reflect.DeepEqual(before.Get(path), after.Get(path)) })
	}
	return disruption(differ, true, true)
}

func disruption(differ func(paths ...string) bool, pinsCPUs, pinsMemory bool) Disruption {
	switch {
	case differ("cpuManagerPolicy", "memoryManagerPolicy"),
		pinsCPUs && differ("cpuManagerPolicyOptions", "reservedSystemCPUs", "kubeReserved.cpu", "systemReserved.cpu"),
		pinsMemory && differ("reservedMemory"):
		return NewCheckpoints
	case differ("topologyManagerPolicy", "topologyManagerScope", "topologyManagerPolicyOptions", "cgroupsPerQOS", "cgroupRoot",
		"containerRuntimeEndpoint", "imageServiceEndpoint", "featureGates", "memorySwap.swapBehavior", "podLogsDir",
		"singleProcessOOMKill", "userNamespaces", "cpuCFSQuota", "cpuCFSQuotaPeriod", "podPidsLimit", "seccompDefault"):
		return NewPods
	default:
		return Harmless
	}
}

// orDefault is Get, with nil for every way to spell the default.
func (s Settings) orDefault(path string) any {
	defaults := map[string]any{
		"cpuManagerPolicy": "none", "memoryManagerPolicy": "None", "topologyManagerPolicy": "none", "topologyManagerScope": "container",
		"cgroupsPerQOS": true, "cpuCFSQuota": true, "memorySwap.swapBehavior": "NoSwap", "podLogsDir": "/var/log/pods",
		"cpuCFSQuotaPeriod": "100ms", "podPidsLimit": int64(-1), "seccompDefault": false,
	}
	value := s.Get(path)
	if IsBlank(value) || reflect.DeepEqual(value, defaults[path]) {
		return nil
	}
	return value
}

// IsBlank reports whether a value is missing, or an empty string, list or object.
func IsBlank(value any) bool {
	switch v := reflect.ValueOf(value); v.Kind() {
	case reflect.String, reflect.Slice, reflect.Map:
		return v.Len() == 0
	default:
		return value == nil
	}
}

func (s Settings) pinsCPUs() bool   { return s["cpuManagerPolicy"] == "static" }
func (s Settings) pinsMemory() bool { return s["memoryManagerPolicy"] == "Static" }

// Lacks says what is missing for a kubelet to start, given all of its settings,
// or returns "". OpenShift reserves resources by default, so its manifests often leave that out.
func (s Settings) Lacks() string {
	switch {
	case s.pinsCPUs() && IsBlank(s["reservedSystemCPUs"]) && IsBlank(s.Get("kubeReserved.cpu")) && IsBlank(s.Get("systemReserved.cpu")):
		return "cpuManagerPolicy static needs reserved CPUs; set reservedSystemCPUs, or cpu under kubeReserved or systemReserved"
	case s.pinsMemory() && IsBlank(s["reservedMemory"]):
		return "memoryManagerPolicy Static needs reservedMemory"
	case s.number("imageGCLowThresholdPercent", 80) >= s.number("imageGCHighThresholdPercent", 85):
		return "imageGCLowThresholdPercent, 80 by default, has to be below imageGCHighThresholdPercent, 85 by default"
	}
	soft, _ := s["evictionSoft"].(map[string]any)
	periods, _ := s["evictionSoftGracePeriod"].(map[string]any)
	for _, signal := range Settings(soft).Names() {
		if IsBlank(periods[signal]) {
			return fmt.Sprintf("evictionSoft %q needs an evictionSoftGracePeriod", signal)
		}
	}
	return ""
}

// MaxPods returns how many pods a kubelet accepts, given all of its settings.
func (s Settings) MaxPods() int64 { return cmp.Or(s.number("maxPods", 0), 110) }

func (s Settings) number(name string, otherwise int64) int64 {
	if n, ok := s[name].(int64); ok {
		return n
	}
	return otherwise
}
