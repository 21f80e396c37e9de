package rollout_test

import (
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simhost"
	"github.com/machinist-dev/machinist/test/simnode"
)

var _ = Describe("Real daemons on simulated hosts", func() {
	var (
		hosts    []*simhost.Host
		manager  *Manager
		observer *Observer
	)
	status := cluster.Status("worker")
	haveFile := func(path string) OmegaMatcher {
		return WithTransform(func(h *simhost.Host) string { return h.Path(path) }, BeARegularFile())
	}
	rebooted := func(times int) OmegaMatcher { return HaveEach(HaveField("Reboots()", times)) }

	start := func(nodes int) {
		hosts = nil
		cluster.AddNodes("w", nodes)
		for _, name := range all[:nodes] {
			host, err := simhost.New(GinkgoT().TempDir())
			Expect(err).NotTo(HaveOccurred())
			hosts = append(hosts, host)
			cluster.Go((&simnode.Node{Name: name, Host: host, Config: cluster.Config, Kubelet: cluster.Client, Logger: GinkgoLogr}).Run)
		}
		manager = cluster.StartManager()
		cluster.AwaitUpdated("worker", nodes)
		observer = cluster.Observe()
	}
	startConfigured := func(nodes int) {
		cluster.Create(fixture.MachineConfig("one", "worker", fixture.File("/etc/one", "one")))
		start(nodes)
	}
	// reinstall leaves the hosts with a config whose MachineConfig is not back yet.
	reinstall := func() {
		manager.Stop()
		Expect(cluster.Client.DeleteAllOf(cluster.Ctx, &mcfgv1.MachineConfigPool{})).To(Succeed())
		Expect(cluster.Client.DeleteAllOf(cluster.Ctx, &mcfgv1.MachineConfig{})).To(Succeed())
		cluster.CreateDefaults()
		cluster.StartManager()
		Eventually(status).Should(And(HaveNotice(mcfgv1.NoticeAwaitingConfigs, "w1", "allow-removal"), HaveField("Slots", BeEmpty())))
		Expect(hosts).To(HaveEach(haveFile("/etc/one")))
	}

	It("take a config one node at a time, refuse before any drain what a host cannot take, and undo both", func() {
		start(2)
		Expect(hosts).To(rebooted(0))
		cluster.Change("worker", "one")
		cluster.AwaitUpdated("worker", 2)
		Expect(hosts).To(And(HaveEach(haveFile("/etc/one")), rebooted(1)))

		Expect(os.WriteFile(hosts[0].Path("/etc/plain"), nil, 0o600)).To(Succeed())
		refusal := cluster.Observe()
		cluster.Create(fixture.MachineConfig("nested", "worker", fixture.File("/etc/plain/inside", "x")))
		Eventually(status).Should(HaveCondition(mcfgv1.PoolNodeDegraded, true, "w1 is Unreconcilable", "/etc/plain"))
		Expect(cluster.State("w1")().Drain.IsDrain()).To(BeFalse())
		cluster.Revert("worker", "nested")
		cluster.AwaitUpdated("worker", 2)
		Expect(hosts).To(rebooted(1))
		Expect(refusal.Started()).To(HaveEach("w1"))

		cluster.Revert("worker", "one")
		cluster.AwaitUpdated("worker", 2)
		Expect(hosts).To(And(HaveEach(Not(haveFile("/etc/one"))), rebooted(2)))
		Expect(observer.MostOut()).To(Equal(1))
	})

	It("give up a pool's files when they move to another pool", func() {
		start(1)
		cluster.Create(fixture.Pool("gpu"))
		cluster.Change("gpu", "driver")
		cluster.EditNode("w1", func(n *corev1.Node) { n.Labels[fixture.RoleLabel("gpu")] = "" })
		cluster.AwaitUpdated("gpu", 1)
		Expect(hosts[0]).To(haveFile("/etc/driver"))
		// Otherwise the pool's count of one could be from before the move.
		cluster.AwaitUpdated("worker", 0)

		cluster.EditNode("w1", func(n *corev1.Node) { delete(n.Labels, fixture.RoleLabel("gpu")) })
		cluster.AwaitUpdated("gpu", 0)
		cluster.AwaitUpdated("worker", 1)
		Expect(hosts[0]).NotTo(haveFile("/etc/driver"))
	})

	It("keep their files if a new pool has the old rendered config, but not its inputs", func() {
		startConfigured(1)
		manager.Stop()
		cluster.Delete(cluster.Pool("worker"))
		cluster.Delete(fixture.MachineConfig("one", "worker"))
		cluster.CreateDefaults()
		cluster.StartManager()
		Eventually(status).Should(HaveNotice(mcfgv1.NoticeAwaitingConfigs, "w1"))
		Expect(hosts).To(HaveEach(haveFile("/etc/one")))
	})

	It("wait for their configs after a reinstall, go on with no reboot when those are back, and then take deletions again", func() {
		startConfigured(1)
		reinstall()
		cluster.Change("worker", "one")
		cluster.AwaitUpdated("worker", 1)
		Expect(hosts).To(rebooted(1))

		cluster.Revert("worker", "one")
		cluster.AwaitUpdated("worker", 1)
		Expect(hosts).To(HaveEach(Not(haveFile("/etc/one"))))
	})

	It("give their files up after a reinstall, within the budget, once that is allowed", func() {
		startConfigured(2)
		reinstall()
		cluster.EditPool("worker", func(p *mcfgv1.MachineConfigPool) {
			metav1.SetMetaDataAnnotation(&p.ObjectMeta, machinistv1.AllowRemovalAnnotation, "true")
		})
		cluster.AwaitUpdated("worker", 2)
		Expect(hosts).To(HaveEach(Not(haveFile("/etc/one"))))
		Expect(observer.History()).To(HaveEach(HaveField("Cordoned", Or(BeEmpty(), HaveLen(1)))))
	})
})
