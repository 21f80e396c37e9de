package status

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
	"github.com/machinist-dev/machinist/internal/cli/command"
	"github.com/machinist-dev/machinist/internal/rollout/status"
)

// watchedKind is a kind that a report is made from.
type watchedKind struct {
	resource string
	object   client.Object
	list     client.ObjectList
}

// watchedKinds lists the configs first. Read in this order, no status is older than
// the configs that it is compared with.
func watchedKinds() []watchedKind {
	return []watchedKind{
		{"controllerconfigs", &mcfgv1.ControllerConfig{}, &mcfgv1.ControllerConfigList{}},
		{"kubeletconfigs", &mcfgv1.KubeletConfig{}, &mcfgv1.KubeletConfigList{}},
		{"containerruntimeconfigs", &mcfgv1.ContainerRuntimeConfig{}, &mcfgv1.ContainerRuntimeConfigList{}},
		{"machineconfigurations", &operatorv1.MachineConfiguration{}, &operatorv1.MachineConfigurationList{}},
		{"rolloutpolicies", &machinistv1.RolloutPolicy{}, &machinistv1.RolloutPolicyList{}},
		{"machineconfigs", &mcfgv1.MachineConfig{}, &mcfgv1.MachineConfigList{}},
		{"machineconfigpools", &mcfgv1.MachineConfigPool{}, &mcfgv1.MachineConfigPoolList{}},
		{"nodes", &corev1.Node{}, &corev1.NodeList{}},
	}
}

func readCluster(ctx context.Context, c client.Reader) (*status.Cluster, error) {
	cluster := &status.Cluster{}
	for _, kind := range watchedKinds() {
		err := c.List(ctx, kind.list)
		if err == nil {
			err = meta.EachListItem(kind.list, func(object runtime.Object) error { addTo(cluster, object); return nil })
		}
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", kind.resource, command.NotInstalled(err))
		}
	}
	return cluster, nil
}

// readRollbacks returns none if the user may not read them. The rest of the report is still right.
func readRollbacks(ctx context.Context, c client.Reader) (map[string]machinistv1.Rollback, error) {
	var reports machinistv1.RollbackReportList
	if err := c.List(ctx, &reports); client.IgnoreNotFound(err) != nil && !apierrors.IsForbidden(err) && !meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("listing rollbackreports: %w", err)
	}
	rollbacks := map[string]machinistv1.Rollback{}
	for _, report := range reports.Items {
		rollbacks[report.Name] = report.Rollback
	}
	return rollbacks, nil
}

func addTo(c *status.Cluster, object runtime.Object) {
	switch o := object.(type) {
	case *mcfgv1.ControllerConfig:
		if o.Name == mcfgv1.ControllerConfigName && o.DeletionTimestamp == nil {
			c.ControllerConfig = o
		}
	case *operatorv1.MachineConfiguration:
		if o.Name == operatorv1.MachineConfigurationName {
			c.Disruption = *o
		}
	case *mcfgv1.KubeletConfig:
		c.Kubelets = append(c.Kubelets, *o)
	case *mcfgv1.ContainerRuntimeConfig:
		c.Runtimes = append(c.Runtimes, *o)
	case *machinistv1.RolloutPolicy:
		c.Policies = append(c.Policies, *o)
	case *mcfgv1.MachineConfig:
		c.Configs = append(c.Configs, *o)
	case *mcfgv1.MachineConfigPool:
		c.Pools = append(c.Pools, *o)
	case *corev1.Node:
		c.Nodes = append(c.Nodes, *o)
	}
}
