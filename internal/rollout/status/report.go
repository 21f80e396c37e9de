package status

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

// Spec returns the spec of the node's MachineConfigNode, given the one that it has.
func (f Facts) Spec(spec mcfgv1.MachineConfigNodeSpec) mcfgv1.MachineConfigNodeSpec {
	spec.Node.Name, spec.Pool.Name, spec.ConfigVersion.Desired = f.Node.Name, mcfgv1.NotYetSet, mcfgv1.NotYetSet
	if f.Pool != nil {
		spec.Pool.Name, spec.ConfigVersion.Desired = f.Pool.Name, cmp.Or(asName(f.target()), mcfgv1.NotYetSet)
	}
	return spec
}

// Status returns the next status of the node's MachineConfigNode. Time alone never
// changes it: what is dated keeps its date for as long as the phase lasts.
func (f Facts) Status(report *mcfgv1.MachineConfigNode, version string, now metav1.Time) mcfgv1.MachineConfigNodeStatus {
	in, before := Of(f), report.Status
	s := mcfgv1.MachineConfigNodeStatus{
		ObservedGeneration: report.Generation,
		ConfigVersion:      mcfgv1.NodeConfigVersion{Current: asName(f.Node.Current), Desired: cmp.Or(asName(f.Node.Desired), mcfgv1.NotYetSet)},
		Phase:              in.Phase,
		Assessment:         in.Assessment,
		Version:            version,
		Message:            in.Message,
		Conditions:         f.conditions(in, before.Conditions, now),
	}
	if f.Pool != nil {
		s.PoolResource.Name, s.ScopeType = f.Pool.Name, mcfgv1.ScopeWorkerPool
		if f.Pool.Name == mcfgv1.MasterPool || f.Node.Roles.Any() {
			s.ScopeType = mcfgv1.ScopeControlPlane
		}
	}
	s.Since = now.Rfc3339Copy()
	lasts := !before.Since.IsZero() && before.Phase == s.Phase && before.ConfigVersion == s.ConfigVersion
	if lasts {
		s.Since = before.Since
	}
	switch left, known := f.remaining(s.Since.Time); {
	case in.Assessment != mcfgv1.AssessmentDegraded && in.Phase == mcfgv1.NodePhaseUpdated:
		s.EstToComplete = &metav1.Duration{}
	case known && lasts && before.EstToComplete != nil:
		// Every node that finishes moves the pool's pace a little.
		s.EstToComplete = before.EstToComplete
	case known:
		s.EstToComplete = &metav1.Duration{Duration: left}
	}
	return s
}

// asName keeps a garbled annotation from making the whole report invalid.
func asName(text string) string {
	return message.Clip(text, validation.DNS1123SubdomainMaxLength)
}
