// Package version knows which release of Machinist is running.
package version

import "runtime/debug"

// version is set by the linker in builds made with make.
var version string

// String returns the release: the linker's word for it, or else the module's.
func String() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
