package manifest

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/machinist-dev/machinist/internal/config/pipeline"
	"github.com/machinist-dev/machinist/internal/config/validate"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

// Result is what validation finds, each line with its file and object.
type Result struct {
	Errors   []error
	Warnings []string
}

// Err returns the errors, one to a line, or nil.
func (r Result) Err() error { return errors.Join(r.Errors...) }

func (r *Result) add(where string, report validate.Report) {
	for _, e := range report.Errors {
		r.Errors = append(r.Errors, fmt.Errorf("%s: %s", where, e))
	}
	for _, warning := range report.Warnings {
		r.warnf("%s: %s", where, warning)
	}
}

func (r *Result) warnf(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

func (r *Result) warnIfDuplicate(o *object) {
	if o.replaces != nil {
		r.warnf("%s; a cluster would keep only this one", o.duplicateOf(o.replaces))
	}
}

// Validate checks each object by itself, and then all of them as a cluster
// would hold them after kubectl apply. It does not repeat the errors of Add.
func (s *Set) Validate() Result {
	var r Result
	for _, o := range s.objects {
		r.add(o.String(), o.check())
		r.warnIfDuplicate(o)
	}
	// The ControllerConfig has been checked above, and its Secret need not be among the inputs.
	objects, _ := s.withBase(s.latest())
	s.checkMerges(s.withDefaultPools(objects, &r), &r)
	s.warnSkipped(&r)
	return r
}

// checkMerges reports what the configs of each pool do to one another.
func (s *Set) checkMerges(objects pipeline.Objects, r *Result) {
	ofConfigs, ofPools := validate.Merges(objects.Configs, objects.Pools)
	for _, name := range slices.Sorted(maps.Keys(ofConfigs)) {
		r.add(s.locate(kindConfig, name), ofConfigs[name])
	}
	for _, name := range slices.Sorted(maps.Keys(ofPools)) {
		r.add(s.locate(kindPool, name), ofPools[name])
	}
}

func (s *Set) warnSkipped(r *Result) {
	if len(s.Skipped) > 0 {
		r.warnf("skipped %s", message.List(slices.Compact(slices.Sorted(slices.Values(s.Skipped))), ", "))
	}
}
