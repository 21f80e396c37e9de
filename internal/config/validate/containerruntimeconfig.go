package validate

import (
	"path"
	"strings"
	"unicode"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/field"
)

// ContainerRuntimeConfig checks one against the rules of CRI-O.
func ContainerRuntimeConfig(config *mcfgv1.ContainerRuntimeConfig) Report {
	const (
		at         = "spec.containerRuntimeConfig"
		minPids    = 20
		logBufSize = 8192
	)
	r := checkSource(config, config.Spec.MachineConfigPoolSelector)
	c := config.Spec.ContainerRuntimeConfig
	if c == nil {
		r.Errors.Addf(at, "is missing; settings such as pidsLimit go below it")
		return r
	}
	if c.PidsLimit != nil && *c.PidsLimit != 0 && *c.PidsLimit < minPids {
		r.Errors.Addf(at+".pidsLimit", "must be at least %d, or 0 for no limit", minPids)
	}
	if c.LogSizeMax != nil && c.LogSizeMax.Sign() > 0 && c.LogSizeMax.AsApproximateFloat64() <= logBufSize {
		r.Errors.Addf(at+".logSizeMax", "must be more than %d bytes, or negative for no limit", logBufSize)
	}
	if c.OverlaySize != nil && c.OverlaySize.Sign() < 0 {
		r.Errors.Addf(at+".overlaySize", "must not be negative")
	}
	r.checkOneOf(at+".logLevel", c.LogLevel, "fatal", "panic", "error", "warn", "info", "debug", "trace")
	r.checkOneOf(at+".defaultRuntime", c.DefaultRuntime, "crun", "runc")
	r.checkStores(at+".additionalLayerStores", c.AdditionalLayerStores, 5)
	r.checkStores(at+".additionalImageStores", c.AdditionalImageStores, 10)
	r.checkStores(at+".additionalArtifactStores", c.AdditionalArtifactStores, 10)
	return r
}

func (r *Report) checkStores(list string, stores []mcfgv1.AdditionalStore, limit int) {
	const pathMax = 4095
	if len(stores) > limit {
		r.Errors.Addf(list, "has %d entries, and the limit is %d", len(stores), limit)
		return
	}
	// CRI-O splits a storage option at commas and colons.
	forbidden := func(c rune) bool { return c == ',' || c == ':' || !unicode.IsPrint(c) }
	seen := map[string]bool{}
	for i, store := range stores {
		switch at := field.Index(list, i) + ".path"; {
		case !path.IsAbs(store.Path) || len(store.Path) > pathMax:
			r.Errors.Addf(at, "must be an absolute path of at most %d bytes", pathMax)
		case strings.ContainsFunc(store.Path, forbidden):
			r.Errors.Addf(at, "may not hold a comma, a colon or a control character")
		case seen[path.Clean(store.Path)]:
			r.Errors.Addf(at, "is in the list twice")
		}
		seen[path.Clean(store.Path)] = true
	}
}
