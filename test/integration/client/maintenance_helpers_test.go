package client_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
)

func requests() []machinistv1.NodeMaintenance {
	GinkgoHelper()
	var list machinistv1.NodeMaintenanceList
	Expect(cluster.Client.List(cluster.Ctx, &list)).To(Succeed())
	return list.Items
}

// awaitRequest returns the request with that action, once there is one.
func awaitRequest(action machinistv1.MaintenanceAction) (found *machinistv1.NodeMaintenance) {
	GinkgoHelper()
	Eventually(func() *machinistv1.NodeMaintenance {
		for _, request := range requests() {
			if request.Spec.Action == action {
				found = &request
			}
		}
		return found
	}).ShouldNot(BeNil())
	return found
}

// answer plays the manager.
func answer(request *machinistv1.NodeMaintenance, phase machinistv1.MaintenancePhase, waitingFor ...string) {
	GinkgoHelper()
	before := request.DeepCopy()
	request.Status = machinistv1.NodeMaintenanceStatus{Phase: phase}
	for _, text := range waitingFor {
		request.Status.Conditions = []metav1.Condition{{
			Type: machinistv1.MaintenanceConditionReady, Status: metav1.ConditionFalse, Reason: "Waiting", Message: text, LastTransitionTime: metav1.Now(),
		}}
	}
	Expect(cluster.Client.Status().Patch(cluster.Ctx, request, client.MergeFrom(before))).To(Succeed())
}
