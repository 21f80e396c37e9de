// Package crio turns a ContainerRuntimeConfig into CRI-O's drop-ins.
package crio

import (
	"fmt"
	"strconv"
	"strings"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
)

const (
	// Dir holds CRI-O's drop-ins. It reads them by name, and the last wins.
	Dir = "/etc/crio/crio.conf.d"
	// Prefix and the name of a field make the path of that field's drop-in.
	Prefix = Dir + "/01-ctrcfg-"
)

// Files returns a drop-in for each field that is set, as contents by path. The
// settings must be valid: strings are quoted in Go's way, which TOML shares only
// for printable characters.
func Files(c mcfgv1.ContainerRuntimeConfiguration) map[string]string {
	files := map[string]string{}
	runtime := func(field, key, value string) {
		files[Prefix+field] = fmt.Sprintf("[crio.runtime]\n%s = %s\n", key, value)
	}
	// CRI-O adds these to the options of the node's storage.conf, so that file stays as it is.
	storage := func(field, options string) {
		files[Prefix+field] = fmt.Sprintf("[crio]\nstorage_option = %s\n", options)
	}
	if c.PidsLimit != nil {
		runtime("pidsLimit", "pids_limit", fmt.Sprint(*c.PidsLimit))
	}
	if c.LogLevel != "" {
		runtime("logLevel", "log_level", strconv.Quote(c.LogLevel))
	}
	if c.LogSizeMax != nil && !c.LogSizeMax.IsZero() {
		runtime("logSizeMax", "log_size_max", fmt.Sprint(c.LogSizeMax.Value()))
	}
	if c.DefaultRuntime != "" {
		runtime("defaultRuntime", "default_runtime", strconv.Quote(c.DefaultRuntime))
	}
	if len(c.AdditionalArtifactStores) > 0 {
		runtime("additionalArtifactStores", "additional_artifact_stores", list("%s", c.AdditionalArtifactStores))
	}
	if c.OverlaySize != nil && !c.OverlaySize.IsZero() {
		storage("overlaySize", fmt.Sprintf(`["overlay.size=%d"]`, c.OverlaySize.Value()))
	}
	if len(c.AdditionalImageStores) > 0 {
		storage("additionalImageStores", list("overlay.imagestore=%s", c.AdditionalImageStores))
	}
	if len(c.AdditionalLayerStores) > 0 {
		storage("additionalLayerStores", list("overlay.additionallayerstore=%s:ref", c.AdditionalLayerStores))
	}
	return files
}

func list(format string, stores []mcfgv1.AdditionalStore) string {
	items := make([]string, len(stores))
	for i, store := range stores {
		items[i] = strconv.Quote(fmt.Sprintf(format, store.Path))
	}
	return "[" + strings.Join(items, ", ") + "]"
}

// Keys returns the names of the options that a drop-in sets, whatever their table.
func Keys(dropIn []byte) []string {
	var keys []string
	for line := range strings.Lines(string(dropIn)) {
		if key, _, ok := strings.Cut(strings.TrimSpace(line), "="); ok && !strings.HasPrefix(key, "#") {
			keys = append(keys, strings.TrimSpace(key[strings.LastIndex(key, ".")+1:]))
		}
	}
	return keys
}

// Configures reports whether a node's containerRuntimeVersion is that of CRI-O.
func Configures(runtimeVersion string) bool { return strings.HasPrefix(runtimeVersion, "cri-o://") }
