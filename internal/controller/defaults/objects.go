package defaults

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// Objects returns the defaults. config/samples/defaults.yaml has the same, for users to apply.
func Objects() []client.Object {
	master := pool(mcfgv1.MasterPool, metav1.LabelSelectorOpExists, protocol.ControlPlaneLabel)
	master.Annotations = map[string]string{machinistv1.AllControlPlaneLabelsAnnotation: "true"}
	return []client.Object{
		&mcfgv1.ControllerConfig{ObjectMeta: metav1.ObjectMeta{Name: mcfgv1.ControllerConfigName}},
		&operatorv1.MachineConfiguration{ObjectMeta: metav1.ObjectMeta{Name: operatorv1.MachineConfigurationName}},
		master,
		// Stock clusters do not label their workers.
		pool(mcfgv1.WorkerPool, metav1.LabelSelectorOpDoesNotExist, protocol.RoleLabels()...),
	}
}

func pool(name string, operator metav1.LabelSelectorOperator, labels ...string) *mcfgv1.MachineConfigPool {
	nodes := &metav1.LabelSelector{}
	for _, label := range labels {
		nodes.MatchExpressions = append(nodes.MatchExpressions, metav1.LabelSelectorRequirement{Key: label, Operator: operator})
	}
	return &mcfgv1.MachineConfigPool{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: generate.BuiltInLabels(name)},
		Spec: mcfgv1.MachineConfigPoolSpec{
			MachineConfigSelector: &metav1.LabelSelector{MatchLabels: map[string]string{mcfgv1.RoleLabel: name}},
			NodeSelector:          nodes,
		},
	}
}
