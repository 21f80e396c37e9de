// Package validate gives the verdict on an object. The command line and the
// webhook ask it, and it refuses a MachineConfig by the renderer's own code, so
// that the three cannot disagree.
package validate

import (
	"fmt"
	"strings"

	"github.com/machinist-dev/machinist/internal/config/ignition"
)

// Finding is one remark on one field. Its Path starts at the object's root, and
// its Cause ends with the likely mend. It never quotes the contents of a file.
type Finding = ignition.Fault

// Report is the verdict on an object, which is refused if it has any fault.
type Report struct {
	Faults, Warnings []Finding
}

// Err returns the faults as one error, or nil.
func (r Report) Err() error {
	if len(r.Faults) == 0 {
		return nil
	}
	return ignition.Faults(r.Faults)
}

func (r *Report) refusef(path, format string, args ...any) {
	r.Faults = append(r.Faults, Finding{Path: path, Cause: fmt.Sprintf(format, args...)})
}

func (r *Report) warnf(path, format string, args ...any) {
	r.Warnings = append(r.Warnings, Finding{Path: path, Cause: fmt.Sprintf(format, args...)})
}

// refuse takes over a controller's own error, each line of which reads "field: cause".
func (r *Report) refuse(err error) {
	if err == nil {
		return
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		path, cause, _ := strings.Cut(line, ": ")
		r.refusef(path, "%s", cause)
	}
}

func (r *Report) warnNoEffect(paths ...string) {
	for _, path := range paths {
		r.warnf(path, "has no effect outside OpenShift")
	}
}

func element(path string, i int) string { return fmt.Sprintf("%s[%d]", path, i) }
