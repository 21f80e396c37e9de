//go:build e2e && linux

package e2e_test

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/test/fixture"
)

var _ = Describe("A worker under a disruption policy", Ordered, func() {
	c := useCluster(worker("node"))

	const unit = `[Service]
ExecStartPre=/bin/cp /etc/echo/text /run/echo
ExecStart=/bin/sleep infinity
[Install]
WantedBy=multi-user.target
`
	var (
		stock, target string
		stockFiles    map[string][]string
		bootIDs       map[string]string
	)
	echo := func() *mcfgv1.MachineConfig {
		return fixture.MachineConfig("50-echo", mcfgv1.WorkerPool, fixture.File("/etc/echo/text", "one"), fixture.Unit("echo.service", unit))
	}
	override := func() *mcfgv1.MachineConfig {
		return fixture.MachineConfig("60-echo", mcfgv1.WorkerPool, fixture.File("/etc/echo/text", "two"))
	}
	run := func(ctx context.Context, script string) string {
		GinkgoHelper()
		return c.onNodes(ctx, script)["node"]
	}
	inState := func(state mcfgv1.NodeState, reason string) OmegaMatcher {
		return ConsistOf(HaveField("Annotations", And(
			HaveKeyWithValue(mcfgv1.StateAnnotation, string(state)), HaveKeyWithValue(mcfgv1.ReasonAnnotation, ContainSubstring(reason)))))
	}

	BeforeAll(func(ctx SpecContext) {
		c.deploy(ctx)
		stock = c.awaitPool(ctx, mcfgv1.WorkerPool, Not(BeEmpty()))
		stockFiles, bootIDs = c.systemFiles(ctx), c.bootIDs(ctx)
		const restart = `"actions":[{"type":"Restart","restart":{"serviceName":"echo.service"}}]`
		c.kubectl(ctx, "patch", "machineconfiguration", "cluster", "--type=merge", `--patch={"spec":{"nodeDisruptionPolicy":{`+
			`"files":[{"path":"/etc/echo",`+restart+`}],"units":[{"name":"echo.service",`+restart+`}]}}}`)
	})

	It("starts and restarts a service in place of a reboot", func(ctx SpecContext) {
		o := c.observe(ctx)
		Expect(c.Create(ctx, echo())).To(Succeed())
		target = c.awaitPool(ctx, mcfgv1.WorkerPool, Not(Equal(stock)))
		Expect(run(ctx, "systemctl is-active echo.service; cat /run/echo")).To(Equal("active\none"))

		Expect(c.Create(ctx, override())).To(Succeed())
		target = c.awaitPool(ctx, mcfgv1.WorkerPool, Not(Equal(target)))
		Expect(run(ctx, "cat /run/echo")).To(Equal("two"))
		Expect(o.observations().Cordoned).To(BeEmpty())
		Expect(c.bootIDs(ctx)).To(Equal(bootIDs))
	})

	It("reloads sshd and restarts journald and containerd by default, and lacks chrony with no error", func(ctx SpecContext) {
		const pids = "for u in containerd systemd-journald; do systemctl show -P MainPID $u; done"
		before := strings.Fields(run(ctx, pids))
		everyday := fixture.MachineConfig("50-everyday", mcfgv1.WorkerPool,
			fixture.File("/etc/ssh/sshd_config.d/port.conf", "Port 2222\n"),
			fixture.File("/etc/systemd/journald.conf.d/size.conf", "[Journal]\nSystemMaxUse=64M\n"),
			fixture.File("/etc/chrony/conf.d/pool.conf", "pool time.example.com\n"),
			fixture.File("/usr/local/share/ca-certificates/corp.crt", string(c.startHiddenRegistry(ctx).ca)))
		ports := func() string { return run(ctx, "ss -Hltn") }

		Expect(c.Create(ctx, everyday)).To(Succeed())
		c.awaitPool(ctx, mcfgv1.WorkerPool, Not(Equal(target)))
		Eventually(ctx, ports).Should(ContainSubstring(":2222 "))
		Expect(strings.Fields(run(ctx, pids))).To(And(HaveLen(2), HaveEach(Not(BeElementOf(append(before, "0"))))))

		Expect(c.Delete(ctx, everyday)).To(Succeed())
		c.awaitPool(ctx, mcfgv1.WorkerPool, Equal(target))
		Eventually(ctx, ports).ShouldNot(ContainSubstring(":2222 "))
		Expect(c.bootIDs(ctx)).To(Equal(bootIDs))
	})

	It("reports drift, clears it by itself, and repairs it when told to", func(ctx SpecContext) {
		run(ctx, "chown nobody /etc/echo/text")
		Eventually(ctx, c.nodeObjects).Should(inState(mcfgv1.NodeDegraded, `"/etc/echo/text": owner mismatch`))
		run(ctx, "chown root /etc/echo/text")
		Eventually(ctx, c.nodeObjects).Should(inState(mcfgv1.NodeDone, ""))

		run(ctx, "sed -i s/two/edited/ /etc/echo/text; systemctl restart echo.service")
		// The pool may still be degraded by the owner.
		Eventually(ctx, c.pool).WithArguments(mcfgv1.WorkerPool).Should(HaveField("Status.Conditions", ContainElement(And(
			HaveField("Type", mcfgv1.PoolDegraded), HaveField("Message", ContainSubstring(`"/etc/echo/text": content mismatch`))))))
		policy := &machinistv1.RolloutPolicy{ObjectMeta: metav1.ObjectMeta{Name: mcfgv1.WorkerPool}}
		policy.Spec.Drift.Action = machinistv1.DriftRepair
		Expect(c.Create(ctx, policy)).To(Succeed())

		c.awaitPool(ctx, mcfgv1.WorkerPool, Equal(target))
		Expect(run(ctx, "cat /etc/echo/text /run/echo")).To(Equal("twotwo"))
		Expect(c.bootIDs(ctx)).To(Equal(bootIDs))
	})

	It("stops the service and is as it was when the configs are deleted", func(ctx SpecContext) {
		c.kubectl(ctx, "delete", "machineconfigs", echo().Name, override().Name)
		c.awaitPool(ctx, mcfgv1.WorkerPool, Equal(stock))
		Expect(run(ctx, "systemctl show -P ActiveState echo.service")).To(Equal("inactive\n"))
		c.expectSystemFiles(ctx, stockFiles)
		Expect(c.bootIDs(ctx)).To(Equal(bootIDs))
	})

	It("is drained and rebooted for the force file", func(ctx SpecContext) {
		o := c.observe(ctx)
		run(ctx, "touch "+change.ForceFile)
		Eventually(ctx, o.observations).Should(And(HaveField("Reboots", ConsistOf("node")), HaveField("UnsafeReboots", BeEmpty())))
		c.awaitPool(ctx, mcfgv1.WorkerPool, Equal(stock))
		c.expectNothingForbidden()
	})

	Describe("and a KubeletConfig", func() { kubeletSpecs(c) })
	Context("and in maintenance", func() { maintenanceSpecs(c) })
})
