package install_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/cli"
	uninstaller "github.com/machinist-dev/machinist/internal/cli/uninstall"
	"github.com/machinist-dev/machinist/internal/kube/install"
	"github.com/machinist-dev/machinist/internal/manager"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simhost"
	"github.com/machinist-dev/machinist/test/simnode"
)

func uninstall(flags ...string) (int, string) {
	var out bytes.Buffer
	status := cli.Run(cluster.Ctx, append([]string{"uninstall", "--kubeconfig", cluster.KubeconfigFile()}, flags...), cli.Streams{Out: &out, Err: &out})
	return status, out.String()
}

// uninstallKeepingCRDs hides the CRDs from the uninstaller, since they take seconds to delete and
// to create again. It calls leaseTaken once the uninstaller has taken an existing lease.
func uninstallKeepingCRDs(timeout time.Duration, leaseTaken func()) error {
	leaseTaken = sync.OnceFunc(leaseTaken)
	c := interceptor.NewClient(cluster.Client, interceptor.Funcs{
		Update: func(ctx context.Context, c client.WithWatch, object client.Object, opts ...client.UpdateOption) error {
			err := c.Update(ctx, object, opts...)
			if err == nil && object.GetName() == manager.LeaseName {
				leaseTaken()
			}
			return err
		},
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, object client.Object, opts ...client.GetOption) error {
			if object.GetObjectKind().GroupVersionKind() == install.CRDKind() {
				key.Name = "hidden"
			}
			return c.Get(ctx, key, object, opts...)
		},
	})
	return uninstaller.Uninstaller{Client: c, Lease: manager.LeaseName, Timeout: timeout, Printf: GinkgoWriter.Printf}.Run(cluster.Ctx)
}

// asPod runs a service, again whenever it has lost its lease, until its workload is deleted.
// A Pod stands for it meanwhile, as that is what an uninstall waits for.
func asPod(workload string, service func(context.Context) error) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: fixture.Namespace, GenerateName: "machinist-", Labels: install.Labels()},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "machinist"}}},
	}
	cluster.Create(pod)
	cluster.Go(func(ctx context.Context) (err error) {
		defer func() { err = errors.Join(err, client.IgnoreNotFound(cluster.Client.Delete(cluster.Ctx, pod))) }()
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		go wait.UntilWithContext(ctx, func(ctx context.Context) {
			object := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: workload}}
			name := map[string]string{"Deployment": "machinist-manager", "DaemonSet": "machinist-daemon"}[workload]
			if cluster.Client.Get(ctx, client.ObjectKey{Namespace: fixture.Namespace, Name: name}, object) != nil {
				stop()
			}
		}, 250*time.Millisecond)
		for {
			if err := service(ctx); ctx.Err() != nil {
				return nil
			} else if !errors.Is(err, manager.ErrLeaseLost) {
				return err
			}
		}
	})
}

// finishNamespace does the namespace controller's last step, as there is none.
func finishNamespace(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		namespace := &corev1.Namespace{}
		if cluster.Client.Get(ctx, client.ObjectKey{Name: fixture.Namespace}, namespace) == nil && !namespace.DeletionTimestamp.IsZero() {
			namespace.Spec.Finalizers = nil
			_ = cluster.Client.SubResource("finalize").Update(ctx, namespace)
		}
	}, 250*time.Millisecond)
	return nil
}

// installed returns the objects of config/default that exist, as KIND/NAME.
func installed() (names []string) {
	GinkgoHelper()
	for _, object := range defaultObjects() {
		// No controller here empties a namespace that is deleted.
		leftInNamespace := object.GetNamespace() != "" && object.GetAPIVersion() != "apps/v1"
		if !leftInNamespace && stored(object).UID != "" {
			names = append(names, object.GetKind()+"/"+object.GetName())
		}
	}
	return names
}

var _ = Describe("machinist uninstall", func() {
	var (
		hosts        map[string]*simhost.Host
		managerStops atomic.Int32
	)

	// uninstallQuickly waits until the manager has stopped, where the command waits for a fixed time.
	uninstallQuickly := func(timeout time.Duration) error {
		stops := managerStops.Load()
		return uninstallKeepingCRDs(timeout, func() { Eventually(managerStops.Load).Should(BeNumerically(">", stops)) })
	}

	start := func(nodes ...string) {
		GinkgoHelper()
		cluster.Go(finishNamespace)
		hosts = map[string]*simhost.Host{}
		for _, name := range nodes {
			cluster.Create(fixture.Node(name))
			h, err := simhost.New(filepath.Join(GinkgoT().TempDir(), name))
			Expect(err).NotTo(HaveOccurred())
			hosts[name] = h
			asPod("DaemonSet", (&simnode.Node{Name: name, Host: h, Config: cluster.Config, Kubelet: cluster.Client, Logger: GinkgoLogr}).Run)
		}
		asPod("Deployment", func(ctx context.Context) error {
			// A manager that has lost its lease leaves its workers to log for a moment.
			defer managerStops.Add(1)
			return manager.Run(ctx, cluster.Config, manager.Options{
				Namespace: fixture.Namespace, LeaderElect: true, Logger: logr.FromSlogHandler(slog.DiscardHandler), Timings: cluster.Timings,
			})
		})
		cluster.AwaitUpdated("worker", len(nodes))
	}

	It("cancels a drain, removes only Machinist's cordons, taints and annotations, and hangs on no finalizer", func() {
		start("w1", "w2", "w3")
		kept := fixture.MachineConfig("kept", "worker", fixture.File("/etc/motd", "kept"))
		kept.Finalizers = []string{"example.com/never"}
		cluster.Create(kept)
		Eventually(hosts["w1"].Snapshot).Should(HaveKeyWithValue("/etc/motd", ContainSubstring("kept")))
		cluster.AwaitUpdated("worker", 3)
		cluster.SetMaxUnavailable("worker", "2")
		cluster.Cordon("w3", true)
		for _, node := range []string{"w1", "w2"} {
			cluster.RunPod(node, "db-"+node)
			cluster.ProtectPods("db-" + node)
		}
		cluster.Change("worker", "one")
		Eventually(cluster.Status("worker")).Should(HaveNotice(mcfgv1.NoticeDrainBlocked, "w1"))
		Eventually(cluster.Node).WithArguments("w2").Should(HaveField("Annotations", HaveKey(machinistv1.TaintedAnnotation)))

		status, out := uninstall()
		Expect(status).To(Equal(2), out)
		status, out = uninstall("--yes")
		Expect(status).To(BeZero(), out)

		Expect(installed()).To(BeEmpty())
		Expect(cluster.Pods()).To(ConsistOf("db-w1", "db-w2"))
		for name, h := range hosts {
			Expect(cluster.Node(name)).To(And(
				HaveField("Annotations", And(HaveLen(1), HaveKey(machinistv1.SequenceAnnotation))),
				HaveField("Spec.Unschedulable", name == "w3"),
				HaveField("Labels", Not(HaveKey("node.kubernetes.io/exclude-from-external-load-balancers"))),
				HaveField("Spec.Taints", Not(ContainElement(HaveField("Key", "UpdateInProgress")))),
			))
			Expect(h.Snapshot()).To(And(HaveKeyWithValue("/etc/motd", ContainSubstring("kept")), Not(HaveKey("/etc/one"))))
			Expect(h.Reboots()).To(BeZero())
		}
		By("doing nothing the second time")
		status, out = uninstall("--yes")
		Expect(status).To(BeZero(), out)
	})

	It("names the nodes that are on trial or held for maintenance, and lets the rollout go on", func() {
		start("w1", "w2", "w3")
		request := &machinistv1.NodeMaintenance{
			ObjectMeta: metav1.ObjectMeta{Name: "firmware"}, Spec: machinistv1.NodeMaintenanceSpec{NodeName: "w3", Action: machinistv1.MaintenanceDrain},
		}
		policy := &machinistv1.RolloutPolicy{ObjectMeta: metav1.ObjectMeta{Name: "worker"}, Spec: machinistv1.RolloutPolicySpec{
			Canary:       new(int32(0)),
			HealthChecks: []machinistv1.HealthCheck{{NodeCondition: &machinistv1.NodeConditionCheck{Type: "Never", Status: "True"}}},
		}}
		cluster.Create(request, policy)
		cluster.SetMaxUnavailable("worker", "3")
		Eventually(cluster.State("w3")).Should(HaveField("DrainedForMaintenance()", true))
		cluster.RunPod("w2", "db")
		budget := cluster.ProtectPods("db")
		target := cluster.Change("worker", "one")
		Eventually(cluster.State("w1")).Should(HaveField("Phase", machinistv1.PhaseConfirming))
		Eventually(cluster.Status("worker")).Should(HaveNotice(mcfgv1.NoticeDrainBlocked, "w2"))
		before := installed()

		Expect(uninstallQuickly(0)).To(refused("gave up waiting for w1 (on trial), w3 (held by NodeMaintenance firmware)"))
		Expect(installed()).To(Equal(before))
		Expect(cluster.State("w1")().Cordoned && cluster.State("w3")().Cordoned).To(BeTrue())

		for _, object := range []client.Object{request, policy, budget} {
			cluster.Delete(object)
		}
		Expect(cluster.AwaitUpdated("worker", 3)).To(Equal(target))
		Expect(hosts).To(HaveEach(HaveField("Reboots()", 1)))
	})

	It("cancels the drain of a request that has not got its node", func() {
		start("w1", "w2")
		cluster.RunPod("w1", "db")
		cluster.ProtectPods("db")
		cluster.Create(&machinistv1.NodeMaintenance{
			ObjectMeta: metav1.ObjectMeta{Name: "firmware"}, Spec: machinistv1.NodeMaintenanceSpec{NodeName: "w1", Action: machinistv1.MaintenanceDrain},
		})
		Eventually(cluster.Status("worker")).Should(HaveNotice(mcfgv1.NoticeDrainBlocked, "w1"))
		Expect(uninstallQuickly(time.Minute)).To(Succeed())
		Expect(cluster.Node("w1").Spec.Unschedulable).To(BeFalse())
	})

	It("makes way at once for a rollback that needs a drain", func() {
		start()
		node := fixture.Node("back")
		node.Annotations = map[string]string{machinistv1.ReportAnnotation: `{"onTrial":true}`, mcfgv1.DesiredDrainAnnotation: "drain-good"}
		node.Labels[corev1.LabelOSStable] = string(corev1.Windows) // In no pool, so that it stays undrained.
		cluster.Create(node)
		Expect(uninstallQuickly(time.Hour)).To(refused("back (on trial, and in need of a drain)"))
	})

	It("keeps a daemon from starting an update that needs no drain", func() {
		start()
		frozen := &fixture.Link{}
		h, err := simhost.New(GinkgoT().TempDir())
		Expect(err).NotTo(HaveOccurred())
		cluster.Create(fixture.Pool("late"), fixture.Node("late1", "late"))
		// This one outlasts its DaemonSet, as on a node that is slow to stop pods.
		cluster.Go((&simnode.Node{Name: "late1", Host: h, Config: frozen.Config(cluster.Config), Kubelet: cluster.Client, Logger: GinkgoLogr}).Run)
		cluster.AwaitUpdated("late", 1)
		freeze := FreezeAtNode(frozen, "late1")
		cluster.Create(fixture.MachineConfig("motd", "late", fixture.File("/etc/motd.d/late", "x")))
		Eventually(freeze.Reached).Should(BeClosed())

		// A trial elsewhere keeps the uninstall waiting.
		cluster.Create(fixture.Node("busy"))
		cluster.EditReport("busy", func(r *protocol.Report) { r.OnTrial = true })
		done := make(chan error, 1)
		go func() { defer GinkgoRecover(); done <- uninstallQuickly(time.Hour) }()
		Eventually(cluster.State("late1")).Should(HaveField("HeldBy", Not(BeEmpty())))
		freeze.Thaw()
		cluster.UntilIdle(h.Snapshot).ShouldNot(HaveKey("/etc/motd.d/late"))

		cluster.Delete(fixture.Node("busy"))
		Eventually(done).Should(Receive(Succeed()))
	})

	It("does not wait for a pod that its kubelet will never confirm as stopped", func() {
		start()
		cluster.AddNodes("stuck", 3)
		cluster.SetReady("stuck1", corev1.ConditionUnknown)
		cluster.SetReady("stuck2", corev1.ConditionFalse)
		cluster.EditNode("stuck3", func(node *corev1.Node) { node.Labels[machinistv1.ExcludeLabel] = "" })
		for _, node := range []string{"stuck1", "stuck2", "stuck3"} {
			cluster.RunPod(node, "daemon-"+node, func(pod *corev1.Pod) {
				pod.Namespace, pod.Labels, pod.Spec.TerminationGracePeriodSeconds = fixture.Namespace, install.Labels(), nil
			})
		}

		Expect(uninstallQuickly(time.Minute)).To(Succeed())
		Expect(installed()).To(HaveEach(HavePrefix("CustomResourceDefinition/")))
	})

	It("leaves the CRDs and the nodes to OpenShift's operator", func() {
		start("w1")
		addOpenShift()
		status, out := uninstall("--yes")
		Expect(status).To(BeZero(), out)
		Expect(installed()).To(HaveEach(HavePrefix("CustomResourceDefinition/")))
		Expect(crds()).To(HaveLen(len(install.Kinds())))
		Expect(cluster.State("w1")().Done()).To(BeTrue())
	})
})
