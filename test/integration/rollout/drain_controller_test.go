package rollout_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/controller/drain"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
)

const balancers = corev1.LabelNodeExcludeBalancers

// mounting gives a pod a bound claim on a CSI volume with that handle.
func mounting(handle string) func(*corev1.Pod) {
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	for _, object := range []client.Object{
		&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: handle}, Spec: corev1.PersistentVolumeSpec{
			Capacity: size, AccessModes: modes,
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "disk.example.com", VolumeHandle: handle}},
		}},
		&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: handle}, Spec: corev1.PersistentVolumeClaimSpec{
			VolumeName: handle, AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size},
		}},
	} {
		// Both outlast a spec, as no controller would take their finalizers off.
		Expect(client.IgnoreAlreadyExists(cluster.Client.Create(cluster.Ctx, object))).To(Succeed())
	}
	return func(p *corev1.Pod) {
		p.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: handle},
		}}}
	}
}

// bind puts a pod on w1 as a scheduler does. A drain evicts such a pod even if it is newer than the drain.
func bind(pod *corev1.Pod) {
	GinkgoHelper()
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Name: "w1"}}
	Expect(cluster.Client.SubResource("binding").Create(cluster.Ctx, pod, binding)).To(Succeed())
}

// attach has w1 report these volumes, and no others.
func attach(handles ...string) {
	GinkgoHelper()
	node := cluster.Node("w1")
	before := node.DeepCopy()
	node.Status.VolumesAttached = nil
	for _, handle := range handles {
		name := corev1.UniqueVolumeName("kubernetes.io/csi/disk.example.com^" + handle)
		node.Status.VolumesAttached = append(node.Status.VolumesAttached, corev1.AttachedVolume{Name: name})
	}
	Expect(cluster.Client.Status().Patch(cluster.Ctx, node, client.MergeFrom(before))).To(Succeed())
}

// Here the specs play the rollout controller and the daemon.
var _ = Describe("The drain controller", func() {
	var link *fixture.Link
	w1 := cluster.State("w1")

	release := func() {
		cluster.EditOrder("w1", func(o *protocol.Order) { o.Maintenance = "" })
	}
	maintain := func() { cluster.EditOrder("w1", func(o *protocol.Order) { o.Maintenance = "1" }) }
	ask := func(request string) { cluster.Annotate("w1", mcfgv1.DesiredDrainAnnotation, request) }
	beDrainedForMaintenance := And(HaveField("MaintenanceDrained", "1"), HaveField("Cordoned", true))
	beGivenBack := And(
		HaveField("Cordoned", false), HaveField("OwnCordon", false), HaveField("MaintenanceDrained", ""),
		HaveField("Draining()", false), HaveField("DrainBlocked", ""), HaveField("DrainWaiting", ""), HaveField("OutOfLoadBalancers", false))
	beBlockedBy := func(text string) types.GomegaMatcher {
		return And(HaveField("DrainBlocked", ContainSubstring(text)), HaveField("MaintenanceDrained", ""), Not(BeDrained()))
	}
	waitFor := func(text string) types.GomegaMatcher {
		return And(HaveField("DrainWaiting", ContainSubstring(text)), HaveField("DrainBlocked", ""), HaveField("MaintenanceDrained", ""))
	}
	// maintainSince resumes a drain that an earlier manager began.
	maintainSince := func(ago time.Duration) {
		cluster.EditNode("w1", func(n *corev1.Node) {
			n.Spec.Unschedulable = true
			protocol.EditOrder(n, func(o *protocol.Order) { o.Maintenance = "1" })
			protocol.EditDrainStatus(n, func(d *protocol.DrainStatus) { d.OwnCordon, d.DrainStarted = true, time.Now().Add(-ago).UTC() })
		})
	}
	labels := func() map[string]string { return cluster.Node("w1").Labels }
	setSlots := func(slots ...mcfgv1.Slot) {
		pool := cluster.Pool("worker")
		pool.Status.Slots = slots
		Expect(cluster.Client.Status().Update(cluster.Ctx, pool)).To(Succeed())
	}

	BeforeEach(func() {
		cluster.AddNodes("w", 2, "worker")
		cluster.Create(fixture.Pool("worker"))
		node := cluster.EditNode("w1", func(n *corev1.Node) {
			n.Annotations = map[string]string{
				machinistv1.SequenceAnnotation: "1", mcfgv1.CurrentConfigAnnotation: "a", mcfgv1.DesiredConfigAnnotation: "b",
			}
		})
		setSlots(mcfgv1.Slot{
			Node: "w1", NodeUID: node.UID, Purpose: mcfgv1.SlotUpdate, Sequence: 1, Since: metav1.Now(),
			Maintenance: &mcfgv1.SlotMaintenance{Number: 1},
		})

		link = &fixture.Link{}
		mgr, err := ctrl.NewManager(link.Config(cluster.Config), ctrl.Options{Scheme: fixture.Scheme(), Metrics: metricsserver.Options{BindAddress: "0"}})
		Expect(err).NotTo(HaveOccurred())
		Expect(drain.Setup(mgr, fixture.Namespace, Timings().DrainPoll)).To(Succeed())
		cluster.Go(mgr.Start)
	})

	AfterEach(func() {
		Expect(link.Requests()).NotTo(ContainElement(HaveField("Verb", HavePrefix("delete"))), "no pod is ever deleted")
	})

	It("evicts all but DaemonSet, static and manager pods, and waits until they are gone", func() {
		selector := map[string]string{"app": "agent"}
		agents := &appsv1.DaemonSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "agent"},
			Spec: appsv1.DaemonSetSpec{Selector: &metav1.LabelSelector{MatchLabels: selector}, Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: selector},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "app"}}},
			}},
		}
		cluster.Create(agents)
		managerLabels := map[string]string{"app.kubernetes.io/name": "machinist", "app.kubernetes.io/component": "manager"}
		cluster.RunPod("w1", "agent", func(p *corev1.Pod) {
			p.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(agents, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))}
		})
		cluster.RunPod("w1", "static", func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "x"} })
		cluster.RunPod("w1", "manager", func(p *corev1.Pod) { p.Namespace, p.Labels = fixture.Namespace, managerLabels })
		cluster.RunPod("w1", "lookalike", func(p *corev1.Pod) { p.Labels = managerLabels })
		cluster.RunPod("w1", "bare")
		slow := cluster.RunPod("w1", "slow", func(p *corev1.Pod) { p.Spec.TerminationGracePeriodSeconds = new(int64(600)) })

		ask("drain-b")
		Eventually(cluster.Pods).Should(ConsistOf("agent", "static", "manager", "slow"))
		cluster.UntilIdle(w1).ShouldNot(BeDrained())

		Expect(cluster.Client.Delete(cluster.Ctx, slow, client.GracePeriodSeconds(0))).To(Succeed())
		Eventually(w1).Should(BeDrained())
		Expect(cluster.Pods()).To(ConsistOf("agent", "static", "manager"))
	})

	It("drains for the daemon again if someone uncordons the node", func() {
		ask("drain-b")
		Eventually(w1).Should(BeDrained())
		cluster.RunPod("w1", "latecomer")
		cluster.ProtectPods("latecomer")

		cluster.Cordon("w1", false)
		Eventually(w1).Should(And(HaveField("Cordoned", true), beBlockedBy("latecomer")))
	})

	It("leaves someone else's cordon, and nothing of its own, when the daemon's drain is cancelled or over", func() {
		beLeftCordoned := func(answer string) types.GomegaMatcher {
			return And(HaveField("LastDrain", BeEquivalentTo(answer)), HaveField("Cordoned", true), HaveField("Draining()", false), HaveField("DrainBlocked", ""))
		}
		cluster.RunPod("w1", "db")
		pdb := cluster.ProtectPods("db")
		cluster.Cordon("w1", true)
		ask("drain-b")
		Eventually(w1).Should(beBlockedBy("db-budget"))
		ask("uncordon-a")
		Eventually(w1).Should(beLeftCordoned("uncordon-a"))

		cluster.Delete(pdb)
		ask("drain-b")
		Eventually(w1).Should(BeDrained())
		ask("uncordon-b")
		Eventually(w1).Should(beLeftCordoned("uncordon-b"))
	})

	It("evicts nothing in a cluster of one node, and says so", func() {
		cluster.Delete(cluster.Node("w2"))
		cluster.RunPod("w1", "db")
		cluster.ProtectPods("db")
		ask("drain-b")
		Eventually(w1).Should(BeDrained())
		Expect(cluster.Pods()).To(ConsistOf("db"))
		Eventually(cluster.Events("w1")).Should(ContainElement("DrainSkipped"))
	})

	It("drains a node for maintenance with no daemon, again after an uncordon, and gives it back", func() {
		cluster.RunPod("w1", "web")
		maintain()
		Eventually(w1).Should(beDrainedForMaintenance)
		Expect(cluster.Pods()).To(BeEmpty())

		cluster.RunPod("w1", "db")
		pdb := cluster.ProtectPods("db")
		cluster.Cordon("w1", false)
		Eventually(w1).Should(And(beBlockedBy("db-budget"), HaveField("Cordoned", true)))
		cluster.Delete(pdb)
		Eventually(w1).Should(beDrainedForMaintenance)

		release()
		Eventually(w1).Should(beGivenBack)
		Expect(cluster.Node("w1").Annotations).NotTo(HaveKey(mcfgv1.LastAppliedDrainAnnotation))
	})

	It("answers the daemon behind a maintenance's cordon, with no second drain", func() {
		maintain()
		Eventually(w1).Should(beDrainedForMaintenance)
		observer := cluster.Observe()
		cluster.RunPod("w1", "flasher")

		ask("drain-b")
		Eventually(w1).Should(BeDrained())
		ask("uncordon-b")
		Eventually(w1).Should(And(HaveField("LastDrain", BeEquivalentTo("uncordon-b")), beDrainedForMaintenance))
		Expect(cluster.Pods()).To(ConsistOf("flasher"))
		Expect(observer.History()).To(HaveEach(HaveField("Cordoned", ConsistOf("w1"))))

		release()
		Eventually(w1).Should(beGivenBack)
	})

	It("keeps the cordon for the daemon when the maintenance ends first", func() {
		ask("drain-b")
		Eventually(w1).Should(BeDrained())
		maintain()
		Eventually(w1).Should(beDrainedForMaintenance)
		release()
		cluster.UntilIdle(w1).Should(BeDrained())
		ask("uncordon-b")
		Eventually(w1).Should(beGivenBack)
	})

	It("leaves someone else's cordon after a maintenance", func() {
		cluster.Cordon("w1", true)
		maintain()
		Eventually(w1).Should(beDrainedForMaintenance)
		release()
		Eventually(w1).Should(HaveField("MaintenanceDrained", ""))
		Expect(w1().Cordoned).To(BeTrue())
	})

	It("drains no node that has no slot, for maintenance or for its daemon", func() {
		cluster.RunPod("w1", "app")
		setSlots()
		maintain()
		cluster.UntilIdle(w1).Should(beGivenBack)
		release()
		ask("drain-b")
		cluster.UntilIdle(w1).Should(beGivenBack)
		Expect(cluster.Pods()).To(ConsistOf("app"))
	})

	DescribeTable("lifts its cordon from a blocked drain", func(start, end func()) {
		cluster.RunPod("w1", "db")
		cluster.ProtectPods("db")
		start()
		Eventually(w1).Should(And(beBlockedBy("default/db"), beBlockedBy("db-budget")))
		end()
		Eventually(w1).Should(beGivenBack)
		Expect(cluster.Pods()).To(ConsistOf("db"))
	},
		Entry("when the maintenance goes", maintain, release),
		Entry("when the pool of a maintenance goes", maintain, func() { cluster.Delete(cluster.Pool("worker")) }),
		Entry("when the pool of an update goes", func() { ask("drain-b") }, func() { cluster.Delete(cluster.Pool("worker")) }),
	)

	It("keeps a node drained, though its pool has gone, until its update fails", func() {
		ask("drain-b")
		Eventually(w1).Should(BeDrained())
		cluster.Delete(cluster.Pool("worker"))
		cluster.UntilIdle(w1).Should(BeDrained())
		cluster.Annotate("w1", mcfgv1.StateAnnotation, string(mcfgv1.NodeDegraded))
		Eventually(w1).Should(And(beGivenBack, HaveField("LastDrain", BeEmpty())))
	})

	It("names the budgets of a pod that has two", func() {
		cluster.RunPod("w1", "db")
		cluster.ProtectPods("db")
		cluster.ProtectPods("db", func(b *policyv1.PodDisruptionBudget) { b.Name = "other" })
		maintain()
		Eventually(w1).Should(beBlockedBy("db-budget, other"))
	})

	DescribeTable("waits for a pod of waitForPods, names it and never evicts it", func(nodes int, left ...string) {
		if nodes == 1 {
			cluster.Delete(cluster.Node("w2"))
		}
		setPolicy(policySpec{WaitForPods: app("training")})
		job := cluster.RunPod("w1", "training")
		cluster.RunPod("w1", "web")
		ask("drain-b")
		Eventually(w1).Should(beBlockedBy("pod default/training matches waitForPods"))

		finish(job)
		Eventually(w1).Should(BeDrained())
		Expect(cluster.Pods()).To(ConsistOf(left))
	},
		Entry("while it evicts the others", 2, "training"),
		Entry("also in a cluster of one node", 1, "training", "web"),
	)

	It("writes to the Node only for the cordon and the answer in a quick drain", func() {
		cluster.RunPod("w1", "web")
		var writes atomic.Int32
		link.Intercept(func(r fixture.Request, send func() (*http.Response, error)) (*http.Response, error) {
			resp, err := send()
			if err == nil && r.IsWrite() && r.Resource == "nodes" && resp.StatusCode == http.StatusOK {
				writes.Add(1)
			}
			return resp, err
		})
		maintain()
		Eventually(w1).Should(And(beDrainedForMaintenance, HaveField("OutOfLoadBalancers", true)))
		Eventually(writes.Load).Should(BeEquivalentTo(2))
	})

	DescribeTable("has the label for load balancers, during a drain and after it,", func(prepare func(), during, after types.GomegaMatcher) {
		prepare()
		maintain()
		Eventually(w1).Should(beDrainedForMaintenance)
		Expect(labels()).To(during)
		release()
		Eventually(w1).Should(HaveField("MaintenanceDrained", ""))
		Expect(labels()).To(after)
	},
		Entry("on and off", func() {}, HaveKey(balancers), Not(HaveKey(balancers))),
		Entry("on and off under someone else's cordon", func() { cluster.Cordon("w1", true) }, HaveKey(balancers), Not(HaveKey(balancers))),
		Entry("as its owner set it", func() { cluster.EditNode("w1", func(n *corev1.Node) { n.Labels[balancers] = "true" }) },
			HaveKey(balancers), HaveKey(balancers)),
		Entry("as its owner set it, also to false", func() { cluster.EditNode("w1", func(n *corev1.Node) { n.Labels[balancers] = "false" }) },
			HaveKeyWithValue(balancers, "false"), HaveKeyWithValue(balancers, "false")),
		Entry("off in a cluster of one node", func() { cluster.Delete(cluster.Node("w2")) }, Not(HaveKey(balancers)), Not(HaveKey(balancers))),
	)

	DescribeTable("takes that label off when someone uncordons a node that it may not cordon again", func(withdraw func()) {
		maintain()
		Eventually(w1).Should(beDrainedForMaintenance)
		withdraw()
		cluster.Cordon("w1", false)
		Eventually(labels).ShouldNot(HaveKey(balancers))
		Expect(w1().Cordoned).To(BeFalse())
	},
		Entry("as it is excluded", func() { cluster.EditNode("w1", func(n *corev1.Node) { n.Labels[machinistv1.ExcludeLabel] = "" }) }),
		Entry("as it has no slot", func() { setSlots() }),
	)

	It("evicts nothing before drainDelay is over, and says so", func() {
		setPolicy(policySpec{DrainDelay: &metav1.Duration{Duration: 30 * time.Minute}})
		bind(cluster.RunPod("", "web"))
		maintain()
		Eventually(w1).Should(And(waitFor("drainDelay"), HaveField("Cordoned", true), HaveField("OutOfLoadBalancers", true)))
		Expect(cluster.Pods()).To(ConsistOf("web"))

		cluster.EditDrainStatus("w1", func(d *protocol.DrainStatus) { d.DrainStarted = time.Now().Add(-time.Hour).UTC() })
		Eventually(w1).Should(And(beDrainedForMaintenance, HaveField("DrainWaiting", "")))
		Expect(cluster.Pods()).To(BeEmpty())
	})

	It("leaves a pinned pod that keeps coming back, and evicts one that a scheduler bound late", func() {
		cluster.RunPod("w1", "pinned")
		bind(cluster.RunPod("", "bound"))

		maintainSince(time.Minute)
		Eventually(w1).Should(beDrainedForMaintenance)
		Expect(cluster.Pods()).To(ConsistOf("pinned"))
		Eventually(cluster.Events("w1")).Should(ContainElement("PodsLeft"))
	})

	It("stops waiting for an overdue pod once the kubelet is gone", func() {
		// No client can backdate a deletion, so the list of pods is answered in the server's place.
		pods, err := json.Marshal(corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, Items: []corev1.Pod{{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web", DeletionTimestamp: new(metav1.NewTime(time.Now().Add(-time.Hour)))},
		}}})
		Expect(err).NotTo(HaveOccurred())
		link.Intercept(func(r fixture.Request, send func() (*http.Response, error)) (*http.Response, error) {
			if r.Resource != "pods" {
				return send()
			}
			return &http.Response{
				StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(pods)),
			}, nil
		})
		attach("web")
		maintain()
		Eventually(w1).Should(beBlockedBy("pod default/web is still terminating"))
		cluster.SetReady("w1", corev1.ConditionUnknown)
		Eventually(w1).Should(beDrainedForMaintenance)
	})

	When("volumes are attached", func() {
		BeforeEach(func() {
			bind(cluster.RunPod("", "db", mounting("db")))
			cluster.RunPod("w1", "agent", mounting("agent"), func(p *corev1.Pod) {
				p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "agent", UID: "agent", Controller: new(true)}}
			})
			attach("db", "agent")
		})

		It("waits for those of the evicted pods, and no others", func() {
			maintainSince(15 * time.Second)
			Eventually(w1).Should(waitFor("^db to detach"))
			Expect(w1().DrainWaiting).NotTo(ContainSubstring("agent"))
			attach("agent")
			Eventually(w1).Should(beDrainedForMaintenance)
			Expect(w1().DrainDetaching).To(BeZero())
		})

		It("gives up on them by the time that the Node records, and warns", func() {
			maintainSince(15 * time.Second)
			Eventually(w1).Should(waitFor("^db to detach"))
			cluster.EditDrainStatus("w1", func(d *protocol.DrainStatus) { d.DrainDetaching = time.Now().Add(-time.Hour).UTC() })
			Eventually(w1).Should(beDrainedForMaintenance)
			Eventually(cluster.Events("w1")).Should(ContainElement("VolumesStillAttached"))
		})
	})

	It("evicts nothing under a waitForPods that is invalid", func() {
		setPolicy(policySpec{WaitForPods: app("not a value")})
		cluster.RunPod("w1", "web")
		maintain()
		Eventually(w1).Should(beBlockedBy("RolloutPolicy worker: spec.waitForPods"))
		Expect(cluster.Pods()).To(ConsistOf("web"))
	})
})
