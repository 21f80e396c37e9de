package validate

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/config/render"
	"github.com/machinist-dev/machinist/internal/kube/labelselector"
)

// source starts the verdict on a KubeletConfig or a ContainerRuntimeConfig.
func source(object metav1.Object, pools *metav1.LabelSelector) Report {
	const at = "spec.machineConfigPoolSelector"
	const mend = "match the label pools.operator.machineconfiguration.openshift.io/<pool>"
	r := Report{Errors: render.CheckMetadata(object)}
	switch selector, err := labelselector.Parse(at, pools); {
	case pools == nil:
		r.Warnings.Addf(at, "is missing, so no pool is selected; %s", mend)
	case err != nil:
		r.refuse(err)
	case selector.Empty():
		r.Errors.Addf(at, "is empty, which selects no pool; %s", mend)
	}
	return r
}

// checkOneOf lets an empty value pass as unset.
func (r *Report) checkOneOf(path, value string, allowed ...string) {
	if value != "" && !slices.Contains(allowed, value) {
		r.Errors.Addf(path, "must be one of %s", strings.Join(allowed, ", "))
	}
}

// Sources returns the objects that MachineConfigs are generated from, each with what is wrong with it.
func Sources(kubelets []mcfgv1.KubeletConfig, runtimes []mcfgv1.ContainerRuntimeConfig) []generate.Source {
	sources := generate.UncheckedSources(kubelets, runtimes)
	for i := range sources {
		var report Report
		switch object := sources[i].Object.(type) {
		case *mcfgv1.KubeletConfig:
			report = KubeletConfig(object)
		case *mcfgv1.ContainerRuntimeConfig:
			report = ContainerRuntimeConfig(object)
		}
		sources[i].Invalid = report.Err()
		for _, warning := range report.Warnings {
			sources[i].Warnings = append(sources[i].Warnings, warning.String())
		}
	}
	return sources
}
