package poolspec_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/poolspec"
	"github.com/machinist-dev/machinist/internal/controller/defaults"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/test/fixture"
)

func resolver() poolspec.Resolver {
	return poolspec.NewResolver([]mcfgv1.MachineConfigPool{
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
	pools := poolspec.NewResolver([]mcfgv1.MachineConfigPool{*pool})
	drained, labelled := fixture.Node("drained"), fixture.Node("labelled")
	labelled.Labels[corev1.LabelNodeExcludeBalancers] = "true"
	protocol.LeaveLoadBalancers(drained)
	protocol.LeaveLoadBalancers(labelled)
	Expect(pools.Assign(drained).Pool).To(Equal("edge"))
	Expect(pools.Assign(labelled).Pool).To(BeEmpty())
})

var _ = It("gives a Windows node no pool", func() {
	node := fixture.Node("n", "worker")
	node.Labels[corev1.LabelOSStable] = "windows"
	Expect(resolver().Assign(node)).To(BeZero())
})

var _ = DescribeTable("A nodeSelector selects nothing", func(selector *metav1.LabelSelector, problem OmegaMatcher) {
	pool := fixture.Pool("custom")
	pool.Spec.NodeSelector = selector
	_, err := poolspec.Selector(pool)
	Expect(err).To(problem)
	Expect(poolspec.NewResolver([]mcfgv1.MachineConfigPool{*pool}).Assign(fixture.Node("n", "custom"))).To(BeZero())
},
	Entry("if it is absent", nil, Succeed()),
	Entry("if it is empty", &metav1.LabelSelector{}, MatchError(poolspec.ErrSelectsAll)),
	Entry("if it is malformed", &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "a", Operator: "Is"}}},
		MatchError(ContainSubstring(`spec.nodeSelector: "Is"`))),
)

var _ = It("leaves its nodes to a pool whose selector has become invalid", func() {
	gpu := fixture.Pool("gpu")
	gpu.Spec.NodeSelector = &metav1.LabelSelector{}
	node := fixture.Node("n", "worker", "gpu")
	node.Annotations = map[string]string{mcfgv1.DesiredConfigAnnotation: "rendered-gpu-0123456789abcdef0123456789abcdef"}
	Expect(poolspec.NewResolver([]mcfgv1.MachineConfigPool{*fixture.Pool("worker"), *gpu}).Assign(node).Pool).To(Equal("gpu"))
})

var _ = DescribeTable("The default pools put in master a node with the label", func(label, value string) {
	var pools []mcfgv1.MachineConfigPool
	for _, object := range defaults.Objects() {
		if pool, ok := object.(*mcfgv1.MachineConfigPool); ok {
			pools = append(pools, *pool)
		}
	}
	node := fixture.Node("n")
	Expect(poolspec.NewResolver(pools).Assign(node).Pool).To(Equal("worker"))
	node.Labels[label] = value
	Expect(poolspec.NewResolver(pools).Assign(node).Pool).To(Equal("master"))
},
	Entry("of kubeadm", "node-role.kubernetes.io/control-plane", ""),
	Entry("of older clusters", "node-role.kubernetes.io/master", "true"),
	Entry("of a dedicated etcd server", "node-role.kubernetes.io/etcd", "true"),
	Entry("of MicroK8s", "node.kubernetes.io/microk8s-controlplane", "microk8s-controlplane"),
)

var _ = It("moves no etcd server to a pool master of an earlier installation", func() {
	master := fixture.Pool("master")
	master.Spec.NodeSelector = fixture.Pool("control-plane").Spec.NodeSelector
	pools := []mcfgv1.MachineConfigPool{*master, *fixture.Pool("worker")}
	Expect(poolspec.NewResolver(pools).Assign(fixture.Node("n", "worker", "etcd")).Pool).To(Equal("worker"))
})

var _ = Describe("A node that pool db has configured", func() {
	var (
		db, worker *mcfgv1.MachineConfigPool
		node       *corev1.Node
	)
	resolver := func() poolspec.Resolver { return poolspec.NewResolver([]mcfgv1.MachineConfigPool{*db, *worker}) }
	record := func() { db.Status.NodeSelectors = resolver().SelectorsToRecord("db", []corev1.Node{*node}) }
	mistype := func() { db.Spec.NodeSelector = fixture.Pool("bd").Spec.NodeSelector }

	BeforeEach(func() {
		db, worker, node = fixture.Pool("db"), fixture.Pool("worker"), fixture.Node("n", "worker", "db")
		node.Annotations = map[string]string{mcfgv1.DesiredConfigAnnotation: "rendered-db-0123456789abcdef0123456789abcdef"}
		record()
	})

	It("moves at once when it is relabelled", func() {
		delete(node.Labels, fixture.RoleLabel("db"))
		Expect(resolver().Assign(node)).To(Equal(poolspec.Assignment{Pool: "worker"}))
	})

	DescribeTable("stays until it is handed over", func(mistake func()) {
		mistake()
		for range 2 {
			Expect(resolver().Assign(node)).To(Equal(poolspec.Assignment{Pool: "db", Next: "worker"}))
			record()
		}
		db.Status.Slots = []mcfgv1.Slot{{Node: "n", Purpose: mcfgv1.SlotHandover}}
		Expect(resolver().Assign(node)).To(Equal(poolspec.Assignment{Pool: "worker", From: "db"}))

		By("forgetting the earlier selector once it has gone")
		db.Status.Slots, node.Annotations[mcfgv1.DesiredConfigAnnotation] = nil, "rendered-worker-0123456789abcdef0123456789abcdef"
		record()
		Expect(db.Status.NodeSelectors).To(HaveEach(BeComparableTo(*db.Spec.NodeSelector)))
	},
		Entry("when the selector is edited", mistype),
		Entry("when it is edited twice", func() { db.Spec.NodeSelector = nil; record(); mistype() }),
		Entry("when the pool is replaced with another selector", func() { mistype(); db.Status = mcfgv1.MachineConfigPoolStatus{} }),
	)

	It("stays when an edit of another pool's selector takes it in, but not when a new pool does", func() {
		master := fixture.Pool("master")
		resolve := func() poolspec.Resolver { return poolspec.NewResolver([]mcfgv1.MachineConfigPool{*db, *master}) }
		master.Status.NodeSelectors = resolve().SelectorsToRecord("master", []corev1.Node{*node})
		master.Spec.NodeSelector = worker.Spec.NodeSelector
		for range 2 {
			Expect(resolve().Assign(node)).To(Equal(poolspec.Assignment{Pool: "db", Next: "master"}))
			master.Status.NodeSelectors = resolve().SelectorsToRecord("master", []corev1.Node{*node})
		}
		master.Status = mcfgv1.MachineConfigPoolStatus{}
		Expect(resolve().Assign(node)).To(Equal(poolspec.Assignment{Pool: "master"}))
	})

	It("waits for its pool after a reinstall, unlike a node that has its config from an image", func() {
		db = fixture.Pool("unrelated")
		node.Annotations = map[string]string{mcfgv1.CurrentConfigAnnotation: node.Annotations[mcfgv1.DesiredConfigAnnotation]}
		Expect(resolver().Assign(node).Pool).To(Equal("worker"))
		node.Annotations[machinistv1.SequenceAnnotation] = "3"
		Expect(resolver().Assign(node).Pool).To(BeEmpty())
	})

	It("waits for a deleted pool, until its next one allows the removal", func() {
		db = fixture.Pool("unrelated")
		Expect(resolver().Assign(node)).To(Equal(poolspec.Assignment{Next: "worker"}))
		worker.Annotations = map[string]string{machinistv1.AllowRemovalAnnotation: "true"}
		Expect(resolver().Assign(node)).To(Equal(poolspec.Assignment{Pool: "worker"}))
	})
})
