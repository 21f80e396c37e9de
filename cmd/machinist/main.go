// Command machinist manages the operating system of a Kubernetes cluster's nodes.
package main

import (
	"os"
	"runtime/debug"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/machinist-dev/machinist/internal/cli"
)

// version is set by the linker in builds made with make.
var version string

func main() {
	// "go install" sets no linker flag, but records the module's version.
	if info, ok := debug.ReadBuildInfo(); ok && version == "" && info.Main.Version != "(devel)" {
		version = info.Main.Version
	}
	os.Exit(cli.Main(ctrl.SetupSignalHandler(), version, os.Args, cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}
