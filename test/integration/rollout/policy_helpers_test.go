package rollout_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
)

type policySpec = machinistv1.RolloutPolicySpec

// setPolicy creates or replaces the policy of the pool worker.
func setPolicy(spec policySpec) {
	GinkgoHelper()
	policy := &machinistv1.RolloutPolicy{ObjectMeta: metav1.ObjectMeta{Name: "worker"}}
	Expect(controllerutil.CreateOrPatch(cluster.Ctx, cluster.Client, policy, func() error {
		policy.Spec = spec
		return nil
	})).Error().NotTo(HaveOccurred())
}

func app(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
}

func finish(pod *corev1.Pod) {
	GinkgoHelper()
	pod.Status = corev1.PodStatus{Phase: corev1.PodSucceeded}
	Expect(cluster.Client.Status().Update(cluster.Ctx, pod)).To(Succeed())
}
