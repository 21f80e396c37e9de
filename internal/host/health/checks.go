package health

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
)

// CheckFails describes the failure of the ith health check of a policy.
func CheckFails(i int, check machinistv1.HealthCheck, cause error) string {
	if check.Name != "" {
		return fmt.Sprintf("health check %q fails: %v", check.Name, cause)
	}
	return fmt.Sprintf("healthChecks[%d] fails: %v", i, cause)
}

// CheckCondition returns an error unless the node has the condition.
func CheckCondition(node *corev1.Node, check machinistv1.NodeConditionCheck) error {
	wanted := cmp.Or(check.Status, corev1.ConditionTrue)
	switch has := condition(node, check.Type).Status; has {
	case wanted:
		return nil
	case "":
		return fmt.Errorf("the node has no condition %q", check.Type)
	default:
		return fmt.Errorf("the node's condition %q is %s, not %s", check.Type, has, wanted)
	}
}
