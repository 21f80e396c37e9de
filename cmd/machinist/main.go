// Command machinist manages the operating system of a Kubernetes cluster's nodes.
package main

import (
	"os"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/machinist-dev/machinist/internal/cli"
)

func main() {
	os.Exit(cli.Run(ctrl.SetupSignalHandler(), os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}
