//go:build e2e && linux

package e2e_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/test/e2e/lab"
	"github.com/machinist-dev/machinist/test/fixture"
)

var _ = Describe("Two workers, from installation to removal", Ordered, func() {
	c := useCluster(worker("a"), worker("b"))

	var (
		stockFiles, files map[string][]string
		target            string
	)
	config := func() *mcfgv1.MachineConfig {
		return fixture.MachineConfig("50-lasting", mcfgv1.WorkerPool, fixture.File("/etc/lasting", "yes"))
	}
	installer := func() string { return filepath.Join(dist, "install.yaml") }

	// This check keeps a node on trial until its gate is opened. A reboot closes the gate.
	gate := machinistv1.HealthCheck{Name: "gate", Command: []string{"sh", "-ec", "test -e /etc/lasting; touch /run/at-gate; test -e /run/gate"}}
	// awaitGate asks the hosts, because each release reports a trial in its own way.
	awaitGate := func(ctx context.Context) (waiting *lab.Node) {
		GinkgoHelper()
		Eventually(ctx, func() *lab.Node {
			for _, node := range c.Nodes {
				if _, err := node.Exec(ctx, "sh", "-ec", "test -e /run/at-gate; test ! -e /run/gate"); err == nil {
					waiting = node
				}
			}
			return waiting
		}).ShouldNot(BeNil())
		return waiting
	}
	awaitWorkload := func(ctx context.Context, name string) {
		GinkgoHelper()
		c.kubectl(ctx, "rollout", "status", "-n", fixture.Namespace, name, "--timeout=5m")
	}
	expectGone := func(ctx context.Context) {
		GinkgoHelper()
		Expect(c.Kubectl(ctx, "get", "--all-namespaces", "--selector=app.kubernetes.io/name=machinist", "--output=name",
			"crd,namespaces,pods,roles,clusterroles,clusterrolebindings,validatingwebhookconfigurations,validatingadmissionpolicies")).To(BeEmpty())
	}
	// undisturbed expects that no node is drained, rebooted or written to by some steps.
	undisturbed := func(ctx context.Context, steps func()) {
		GinkgoHelper()
		bootIDs, o := c.bootIDs(ctx), c.observe(ctx)
		steps()
		Expect(o.observations().Cordoned).To(BeEmpty())
		Expect(c.bootIDs(ctx)).To(Equal(bootIDs))
		c.expectSystemFiles(ctx, files)
	}
	bringConfigBack := func(ctx context.Context, after time.Duration) {
		GinkgoHelper()
		c.awaitPods(ctx)
		// This fails if the manager has created any of them.
		c.kubectl(ctx, "create", "--filename="+inRepository("config", "samples", "defaults.yaml"))
		Eventually(ctx, c.pool).WithArguments(mcfgv1.WorkerPool).
			Should(HaveField("Status.Notices", ContainElement(HaveField("Reason", mcfgv1.NoticeAwaitingConfigs))))
		Consistently(ctx, c.onNodes, after, 5*time.Second).WithArguments("cat /etc/lasting").Should(HaveEach("yes"))
		Expect(c.Create(ctx, config())).To(Succeed())
		c.awaitPool(ctx, mcfgv1.WorkerPool, Equal(target))
	}

	It("are upgraded in mid-rollout and in mid-trial, within the budget and with no extra reboot", Label(smokeLabel), func(ctx SpecContext) {
		stockFiles = c.systemFiles(ctx)
		c.kubectl(ctx, "apply", "--server-side", "-f", filepath.Join(dist, "old", "install.yaml"))
		c.awaitPods(ctx)
		empty := c.awaitPool(ctx, mcfgv1.WorkerPool, Not(BeEmpty()))
		c.setPolicy(ctx, mcfgv1.WorkerPool, machinistv1.RolloutPolicySpec{
			ConfirmTimeout: &metav1.Duration{Duration: time.Hour}, HealthChecks: []machinistv1.HealthCheck{gate},
		})
		o := c.observe(ctx)
		Expect(c.Create(ctx, config())).To(Succeed())
		first := awaitGate(ctx)
		oldPods := c.podUIDs(ctx)

		By("upgrading all but the daemons, with one node on trial and the other not started")
		c.kubectl(ctx, "apply", "--server-side", "-f", installer(), "--selector=app.kubernetes.io/component!=daemon")
		awaitWorkload(ctx, "deployment/machinist-manager")
		Eventually(ctx, c.pods("manager")).Should(HaveEach(HaveField("Spec.Containers", HaveEach(HaveField("Image", image)))))
		// The budget is still one node. The new generation shows when a new manager has scheduled the pool.
		c.kubectl(ctx, "patch", "machineconfigpool", mcfgv1.WorkerPool, "--type=merge", `--patch={"spec":{"maxUnavailable":"50%"}}`)
		Eventually(ctx, c.pool).WithArguments(mcfgv1.WorkerPool).Should(And(
			Satisfy(func(pool *mcfgv1.MachineConfigPool) bool { return pool.Status.ObservedGeneration == pool.Generation }),
			HaveField("Status.Slots", ConsistOf(HaveField("Node", first.Name))),
		))

		By("letting the old daemons finish one update and start the next, under the new manager")
		onNode(ctx, first, "touch /run/gate")
		second := awaitGate(ctx)

		By("upgrading the daemons, with the second node on trial")
		c.deploy(ctx)
		awaitWorkload(ctx, "daemonset/machinist-daemon")

		By("refusing to remove Machinist during a trial")
		out, err := c.tryUndeploy(ctx, "TIMEOUT=2s")
		Expect(err).To(HaveOccurred())
		Expect(out).To(ContainSubstring("gave up waiting for " + second.Name + " (on trial)"))

		onNode(ctx, second, "touch /run/gate")
		target = c.awaitPool(ctx, mcfgv1.WorkerPool, Not(Equal(empty)))

		Eventually(ctx, o.observations).Should(And(
			HaveField("Admitted", HaveExactElements(first.Name, second.Name)),
			HaveField("Cordoned", HaveExactElements(first.Name, second.Name)),
			HaveField("Reboots", HaveExactElements(first.Name, second.Name)),
			HaveField("MostOut", HaveLen(1)),
			HaveField("UnsafeReboots", BeEmpty()),
		))
		Eventually(ctx, c.onNodes).WithArguments(guardBinary + " version").Should(HaveEach(Not(ContainSubstring(oldVersion))))
		files = c.systemFiles(ctx)
		// The old release's pods may have lacked a permission once the roles were upgraded.
		c.expectNothingForbidden(oldPods...)
	})

	It("are left as they are by make undeploy in the middle of a drain", func(ctx SpecContext) {
		c.awaitNodes(ctx)
		c.kubectl(ctx, "apply", "-f", inRepository("test/e2e/testdata/workload.yaml"))
		c.kubectl(ctx, "patch", "pdb", "web", "--type=merge", `--patch={"spec":{"minAvailable":3}}`)
		c.kubectl(ctx, "rollout", "status", "deployment/web", "--timeout=5m")
		never := fixture.MachineConfig("60-never", mcfgv1.WorkerPool, fixture.File("/etc/never", "no"))
		never.Finalizers = []string{"example.com/never"}
		Expect(c.Create(ctx, never)).To(Succeed())
		Eventually(ctx, c.pool).WithArguments(mcfgv1.WorkerPool).
			Should(HaveField("Status.Notices", ContainElement(HaveField("Reason", mcfgv1.NoticeDrainBlocked))))

		undisturbed(ctx, func() { c.undeploy(ctx) })

		expectGone(ctx)
		Eventually(ctx, c.nodeObjects).Should(HaveEach(And(HaveField("Spec.Unschedulable", false), HaveField("Spec.Taints", BeEmpty()))))
	})

	It("lose nothing to an installation whose configs come a minute late", func(ctx SpecContext) {
		undisturbed(ctx, func() {
			c.kubectl(ctx, "apply", "--server-side", "-f", installer())
			bringConfigBack(ctx, time.Minute)
		})
	})

	It("lose nothing to kubectl delete -f, and an installation from a git URL", func(ctx SpecContext) {
		repository, overlay := GinkgoT().TempDir(), GinkgoT().TempDir()
		Expect(c.RunAsAdmin(ctx, "sh", "-ec", `cp -R "$1" "$2"; cd "$2"; git init -q -b main; git add .
			git -c user.name=test -c user.email=test@example.com commit -qm config`, "-", inRepository("config"), repository)).Error().NotTo(HaveOccurred())
		name, tag, _ := strings.Cut(image, ":")
		Expect(os.WriteFile(filepath.Join(overlay, "kustomization.yaml"), fmt.Appendf(nil,
			"resources: [%q]\nimages: [{name: machinist, newName: %s, newTag: %s}]\n", "file://"+repository+"//config/default?ref=main", name, tag), 0o644)).To(Succeed())

		undisturbed(ctx, func() {
			c.kubectl(ctx, "delete", "--ignore-not-found", "-f", installer())
			expectGone(ctx)
			c.kubectl(ctx, "apply", "--server-side", "-k", overlay)
			bringConfigBack(ctx, 5*time.Second)
		})
	})

	It("return to their original state with no cluster's help", func(ctx SpecContext) {
		undisturbed(ctx, func() { c.undeploy(ctx) })
		node, revert := c.Nodes[0], "/root/machinist revert --root /"
		before := onNode(ctx, node, "cp "+guardBinary+" /root/machinist; cat /proc/sys/kernel/random/boot_id")

		// The reboot may cut the command off.
		_, _ = node.Exec(ctx, "sh", "-c", revert)
		Eventually(ctx, node.Exec).WithArguments("cat", "/proc/sys/kernel/random/boot_id").ShouldNot(Equal(before))
		Eventually(ctx, node.Exec).WithArguments("sh", "-ec", revert+"; test ! -e /var/lib/machinist && echo clean").Should(HaveSuffix("clean\n"))
		Expect(c.systemFiles(ctx)[node.Name]).To(BeComparableTo(stockFiles[node.Name]))
	})
})
