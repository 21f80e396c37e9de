//go:build e2e && linux

package e2e_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/test/fixture"
)

var _ = Describe("Three workers with a workload", Ordered, func() {
	c := useCluster(worker("node-1"), worker("node-2"), worker("node-3"))
	c.stockKubelets = true

	var (
		stockFiles  map[string][]string
		stockConfig string
		greeting    string
		canary      string
	)

	setMinAvailable := func(ctx context.Context, pods int) {
		GinkgoHelper()
		c.kubectl(ctx, "patch", "pdb", "web", "--type=merge", fmt.Sprintf(`--patch={"spec":{"minAvailable":%d}}`, pods))
	}

	expectOneAtATime := func(ctx context.Context, o *observer) {
		GinkgoHelper()
		Eventually(ctx, o.observations).Should(HaveField("Reboots", ContainElements("node-1", "node-2", "node-3")))
		Expect(o.observations()).To(And(
			HaveField("Reboots", HaveLen(3)),
			HaveField("MostOut", HaveLen(1)),
			HaveField("UnsafeReboots", BeEmpty()),
			HaveField("FewestServing", 2),
		))
	}

	BeforeAll(func(ctx SpecContext) {
		greeting = inRepository("test/e2e/testdata/greeting.yaml")
		c.kubectl(ctx, "apply", "-f", inRepository("test/e2e/testdata/workload.yaml"))
		c.kubectl(ctx, "rollout", "status", "deployment/web", "--timeout=5m")
		stockFiles = c.systemFiles(ctx)
	})

	It("are not drained, rebooted or written to by the installation", Label(smokeLabel), func(ctx SpecContext) {
		bootIDs := c.bootIDs(ctx)
		o := c.observe(ctx)

		c.deploy(ctx)
		stockConfig = c.awaitPool(ctx, mcfgv1.WorkerPool, Not(BeEmpty()))

		Consistently(ctx, o.observations).Should(And(
			HaveField("MostOut", BeEmpty()),
			HaveField("FewestServing", BeNumerically(">=", 3)),
		))
		Expect(c.bootIDs(ctx)).To(Equal(bootIDs))
		Expect(c.systemFiles(ctx)).To(BeComparableTo(stockFiles))
		Expect(c.onNodes(ctx, showGuard)).To(HaveEach(guardAbsent))
	})

	It("get a file and a unit one at a time, and only as the disruption budget allows", Label(smokeLabel), func(ctx SpecContext) {
		bootIDs := c.bootIDs(ctx)
		o := c.observe(ctx)
		setMinAvailable(ctx, 3)

		Expect(c.RunAsAdmin(ctx, machinistPath(), "plan", "-f", greeting)).To(And(
			ContainSubstring("Action: reboot on 3 nodes"), ContainSubstring("held by PodDisruptionBudget web")))

		c.kubectl(ctx, "apply", "-f", greeting)

		By("seeing a drain wait for the budget")
		Eventually(ctx, c.nodeObjects).Should(ContainElement(And(
			HaveField("Spec.Unschedulable", true),
			WithTransform(func(n corev1.Node) string { return protocol.Of(&n).DrainBlocked }, ContainSubstring("web-")),
		)))
		Consistently(ctx, o.observations).Should(HaveField("FewestServing", BeNumerically(">=", 3)))
		Expect(c.onNodes(ctx, "find /etc -name 'greeting*'")).To(HaveEach(BeEmpty()))

		Expect(c.RunAsAdmin(ctx, machinistPath(), "status", mcfgv1.WorkerPool)).To(And(ContainSubstring("Draining"), ContainSubstring("web-")))

		setMinAvailable(ctx, 2)
		Expect(c.RunAsAdmin(ctx, machinistPath(), "status", mcfgv1.WorkerPool, "--wait", "--timeout=10m")).Error().NotTo(HaveOccurred())
		Expect(c.onNodes(ctx, "cat /etc/issue.net")).To(HaveEach("replaced"))
		c.awaitPool(ctx, mcfgv1.WorkerPool, Not(Equal(stockConfig)))

		expectOneAtATime(ctx, o)
		canary = o.observations().Admitted[0]
		for node, id := range c.bootIDs(ctx) {
			Expect(id).NotTo(Equal(bootIDs[node]))
		}
		Expect(c.onNodes(ctx, "stat -c '%a %U' /etc/greeting/text")).To(HaveEach("640 root\n"))
		Expect(c.onNodes(ctx, "systemctl is-active greeting.service; cat /run/greeting")).To(HaveEach("active\nhello"))
		c.awaitIdleGuards(ctx)
	})

	It("report that update in their status and events", Label(smokeLabel), func(ctx SpecContext) {
		Eventually(ctx, c.Kubectl).WithArguments("get", "machineconfignodes", "-o", "jsonpath={.items[*].status.phase}").
			Should(Equal("Updated Updated Updated"))
		// A short phase may have no event, and this node's drain was held up.
		Eventually(ctx, c.Kubectl).WithArguments("describe", "node", canary).
			Should(MatchRegexp(`(?s)UpdateStarted .*Rebooting .*Updated `))
		Expect(c.pool(ctx, mcfgv1.WorkerPool)).To(HaveField("Status.Pace.DrainedSeconds", HaveLen(3)))
	})

	It("are exactly as they were once the config is deleted", func(ctx SpecContext) {
		c.kubectl(ctx, "rollout", "status", "deployment/web", "--timeout=5m")
		o := c.observe(ctx)

		c.kubectl(ctx, "delete", "-f", greeting)
		c.awaitPool(ctx, mcfgv1.WorkerPool, Equal(stockConfig))

		expectOneAtATime(ctx, o)
		c.expectSystemFiles(ctx, stockFiles)
		Expect(c.onNodes(ctx, "systemctl show -P LoadState greeting.service; find /run/ -maxdepth 1 -name greeting")).
			To(HaveEach("not-found\n"))
	})

	It("refuse before any drain what they cannot do, and recover when it is deleted", func(ctx SpecContext) {
		bootIDs := c.bootIDs(ctx)
		o := c.observe(ctx)
		// These nodes have no boot loader.
		config := fixture.MachineConfig("50-worker-kernel", mcfgv1.WorkerPool, fixture.File("/etc/half-applied", "no"))
		config.Spec.KernelArguments = []string{"machinist.e2e=1"}

		Expect(c.Create(ctx, config)).To(Succeed())

		Eventually(ctx, c.nodeObjects).Should(ContainElement(HaveField("Annotations", And(
			HaveKeyWithValue(mcfgv1.StateAnnotation, string(mcfgv1.NodeUnreconcilable)),
			HaveKeyWithValue(mcfgv1.ReasonAnnotation, ContainSubstring("kernelArguments")),
		))))
		Eventually(ctx, c.pool).WithArguments(mcfgv1.WorkerPool).
			Should(HaveField("Status", haveCondition(mcfgv1.PoolDegraded, metav1.ConditionTrue)))
		c.expectSystemFiles(ctx, stockFiles)

		Expect(c.Delete(ctx, config)).To(Succeed())
		c.awaitPool(ctx, mcfgv1.WorkerPool, Equal(stockConfig))

		Expect(o.observations().Cordoned).To(BeEmpty())
		Expect(c.bootIDs(ctx)).To(Equal(bootIDs))
	})

	Context("and a config that breaks a node", func() { rollbackSpecs(c) })

	It("were managed within Machinist's roles", Label(smokeLabel), func() {
		c.expectNothingForbidden()
	})
})
