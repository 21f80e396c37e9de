package membership_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/marks"
	"github.com/machinist-dev/machinist/internal/membership"
	"github.com/machinist-dev/machinist/test/fixture"
)

func resolver() membership.Resolver {
	return membership.NewResolver([]mcfgv1.MachineConfigPool{
		*fixture.Pool("worker"), *fixture.Pool("infra"), *fixture.Pool("master"), *fixture.Pool("gpu"),
	})
}

var _ = DescribeTable("A node's pool", func(roles []string, pool string, rivals ...string) {
	at := resolver().Assign(fixture.Node("n", roles...))
	Expect(at.Pool).To(Equal(pool))
	Expect(at.Rivals).To(HaveExactElements(rivals))
},
	Entry("is none if none selects it", nil, ""),
	Entry("is worker if only that does", []string{"worker"}, "worker"),
	Entry("is master before worker", []string{"worker", "master"}, "master"),
	Entry("is a custom pool before worker", []string{"worker", "gpu"}, "gpu"),
	Entry("is master before a custom pool", []string{"master", "gpu"}, "master"),
	Entry("is none between two custom pools", []string{"worker", "infra", "gpu"}, "", "gpu", "infra"),
	Entry("is none between two custom pools, even for a master", []string{"master", "infra", "gpu"}, "", "gpu", "infra"),
)

var _ = It("keeps a node in its pool while a drain has it out of load balancers", func() {
	pool := fixture.Pool("edge")
	pool.Spec.NodeSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: corev1.LabelNodeExcludeBalancers, Operator: metav1.LabelSelectorOpDoesNotExist},
	}}
	pools := membership.NewResolver([]mcfgv1.MachineConfigPool{*pool})
	drained, labelled := fixture.Node("drained"), fixture.Node("labelled")
	labelled.Labels[corev1.LabelNodeExcludeBalancers] = "true"
	marks.LeaveLoadBalancers(drained)
	marks.LeaveLoadBalancers(labelled)
	Expect(pools.Assign(drained).Pool).To(Equal("edge"))
	Expect(pools.Assign(labelled).Pool).To(BeEmpty())
})

var _ = It("gives a Windows node no pool", func() {
	node := fixture.Node("n", "worker")
	node.Labels[corev1.LabelOSStable] = "windows"
	Expect(resolver().Assign(node)).To(BeZero())
})

var _ = DescribeTable("A nodeSelector selects nothing", func(selector *metav1.LabelSelector, fault OmegaMatcher) {
	pool := fixture.Pool("custom")
	pool.Spec.NodeSelector = selector
	_, err := membership.Selector(pool)
	Expect(err).To(fault)
	Expect(membership.NewResolver([]mcfgv1.MachineConfigPool{*pool}).Assign(fixture.Node("n", "custom"))).To(BeZero())
},
	Entry("if it is absent", nil, Succeed()),
	Entry("if it is empty", &metav1.LabelSelector{}, MatchError(membership.ErrSelectsAll)),
	Entry("if it is malformed", &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "a", Operator: "Is"}}},
		MatchError(ContainSubstring(`spec.nodeSelector: "Is"`))),
)

var _ = It("leaves its nodes to a pool whose selector has become faulty", func() {
	gpu := fixture.Pool("gpu")
	gpu.Spec.NodeSelector = &metav1.LabelSelector{}
	node := fixture.Node("n", "worker", "gpu")
	node.Annotations = map[string]string{mcfgv1.DesiredConfigAnnotation: "rendered-gpu-0123456789abcdef0123456789abcdef"}
	Expect(membership.NewResolver([]mcfgv1.MachineConfigPool{*fixture.Pool("worker"), *gpu}).Assign(node).Pool).To(Equal("gpu"))
})
