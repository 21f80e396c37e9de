//go:build linux

package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
)

// Preflight returns all that this machine lacks for running a cluster.
func Preflight() error {
	var lacks []error
	for _, need := range []struct{ program, pkg string }{
		{"mmdebstrap", "mmdebstrap"}, {"ip", "iproute2"}, {"nsenter", "util-linux"}, {"unshare", "util-linux"},
	} {
		if _, err := exec.LookPath(need.program); err != nil {
			lacks = append(lacks, fmt.Errorf("%s is not on PATH: install the package %s", need.program, need.pkg))
		}
	}
	if os.Geteuid() != 0 {
		lacks = append(lacks, errors.New(`real nodes need root: run sudo env "PATH=$PATH" make test-e2e`))
		return errors.Join(lacks...)
	}
	cg, err := findCgroup()
	if err == nil {
		err = cg.checkWritable()
	}
	return errors.Join(append(lacks, err)...)
}
