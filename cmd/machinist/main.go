// Command machinist manages the operating system of a Kubernetes cluster's nodes.
package main

import (
	"os"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/machinist-dev/machinist/internal/cli"
)

func main() {
	os.Exit(cli.Main(ctrl.SetupSignalHandler(), os.Args, cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}
