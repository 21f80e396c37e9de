// Package validate gives the verdict on an object. The command line and the
// webhook ask it, and it refuses a MachineConfig by the renderer's own code, so
// that the three cannot disagree.
package validate

import (
	"strings"

	"github.com/machinist-dev/machinist/internal/config/field"
)

// Finding is one remark on one field. Its Path starts at the object's root, and
// its Cause ends with the likely mend. It never quotes the contents of a file.
type Finding = field.Error

// Report is the verdict on an object, which is refused if it has any fault.
type Report struct {
	Errors, Warnings field.Errors
}

// Err returns the faults as one error, or nil.
func (r Report) Err() error {
	if len(r.Errors) == 0 {
		return nil
	}
	return r.Errors
}

// refuse takes over a controller's own error, each line of which reads "field: cause".
func (r *Report) refuse(err error) {
	if err == nil {
		return
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		path, cause, _ := strings.Cut(line, ": ")
		r.Errors.Addf(path, "%s", cause)
	}
}

func (r *Report) warnNoEffect(paths ...string) {
	for _, path := range paths {
		r.Warnings.Addf(path, "has no effect outside OpenShift")
	}
}
