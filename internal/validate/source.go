package validate

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinist-dev/machinist/internal/labelselector"
	"github.com/machinist-dev/machinist/internal/merge"
)

// source starts the verdict on a KubeletConfig or a ContainerRuntimeConfig.
func source(object metav1.Object, pools *metav1.LabelSelector) Report {
	const field = "spec.machineConfigPoolSelector"
	const mend = "match the label pools.operator.machineconfiguration.openshift.io/<pool>"
	r := Report{Faults: merge.CheckMetadata(object)}
	switch selector, err := labelselector.Parse(field, pools); {
	case pools == nil:
		r.warnf(field, "is missing, so no pool is selected; %s", mend)
	case err != nil:
		r.refuse(err)
	case selector.Empty():
		r.refusef(field, "is empty, which selects no pool; %s", mend)
	}
	return r
}

// checkOneOf lets an empty value pass as unset.
func (r *Report) checkOneOf(path, value string, allowed ...string) {
	if value != "" && !slices.Contains(allowed, value) {
		r.refusef(path, "must be one of %s", strings.Join(allowed, ", "))
	}
}
