package render_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/cli"
	"github.com/machinist-dev/machinist/internal/config/render"
	"github.com/machinist-dev/machinist/internal/kube/timing"
	"github.com/machinist-dev/machinist/test/fixture"
	"github.com/machinist-dev/machinist/test/integration/harness"
)

const oneSlot = `[{"node":"n1","nodeUID":"u","purpose":"Update","admission":1,"since":"2026-01-01T00:00:00Z"}]`

func badMode() *mcfgv1.MachineConfig {
	mc := fixture.MachineConfig("60-broken", "worker")
	mc.Spec.Config.Raw = []byte(`{"ignition":{"version":"3.2.0"},"storage":{"files":[{"path":"/etc/a","mode":644}]}}`)
	return mc
}

var _ = Describe("The render controller", func() {
	It("stores an owned, annotated config and points the pool at it", func() {
		cc, image := noSettings(), fixture.MachineConfig("10-image", "worker")
		cc.Annotations = map[string]string{mcfgv1.ReleaseImageVersionAnnotation: "1.0"}
		image.Spec.OSImageURL = "example.com/os"
		_, _, first := bootstrap(cc, motd("hello"), image, fixture.MachineConfig("50-other", "master"))

		pool := cluster.Pool("worker")
		Expect(first).To(MatchRegexp(`^rendered-worker-[0-9a-f]{32}$`))
		source := func(name string) corev1.ObjectReference {
			return corev1.ObjectReference{APIVersion: "machineconfiguration.openshift.io/v1", Kind: "MachineConfig", Name: name}
		}
		Expect(pool.Spec.Configuration.Source).To(HaveExactElements(source("00-worker"), source("10-image"), source("50-motd")))
		Expect(get(config(first))()).To(And(
			Satisfy(func(mc *mcfgv1.MachineConfig) bool { return metav1.IsControlledBy(mc, pool) }),
			HaveField("Labels", BeEmpty()),
			HaveField("Annotations", And(HaveKey(mcfgv1.GeneratedByControllerVersionAnnotation),
				HaveKeyWithValue(mcfgv1.ReleaseImageVersionAnnotation, "1.0"), HaveKeyWithValue(mcfgv1.OSImageURLOverriddenAnnotation, "true")))))
		Eventually(cluster.Events("worker")).Should(ContainElement("RenderedConfigGenerated"))

		patch(cc, `{"metadata":{"annotations":{"`+mcfgv1.ReleaseImageVersionAnnotation+`":"1.1"}}}`)
		Eventually(get(config(first))).Should(HaveField("Annotations", HaveKeyWithValue(mcfgv1.ReleaseImageVersionAnnotation, "1.1")))
	})

	It("gives the name and spec that machinist render gives", func() {
		packed := fixture.MachineConfig("40-old", "worker")
		packed.Spec.KernelArguments = []string{"quiet", `a="b c"`}
		packed.Spec.Config.Raw = []byte(`{"ignition":{"version":"2.2.0"},"networkd":{},"passwd":null,
			"storage":{"files":[{"filesystem":"root","path":"/etc/motd","mode":384,"contents":{"source":"data:;base64,YQ=="}}]}}`)
		objects := []client.Object{withProxy("http://proxy.example.com"), packed, motd("<hello>"), fixture.MachineConfig("50-other", "master")}
		var inputs, out bytes.Buffer
		for _, object := range objects {
			kind, err := cluster.Client.GroupVersionKindFor(object)
			object.GetObjectKind().SetGroupVersionKind(kind)
			Expect(errors.Join(err, json.NewEncoder(&inputs).Encode(object))).To(Succeed())
		}
		Expect(cli.Run(cluster.Ctx, []string{"render", "-f", "-", "-o", "json"}, cli.Streams{In: &inputs, Out: &out, Err: GinkgoWriter})).To(BeZero())
		var offline mcfgv1.MachineConfig
		Expect(json.Unmarshal(out.Bytes(), &offline)).To(Succeed())

		_, _, name := bootstrap(objects...)
		Expect(name).To(Equal(offline.Name))
		Expect(get(config(name))()).To(HaveField("Spec", And(
			HaveField("Config.Raw", MatchJSON(offline.Spec.Config.Raw)), HaveField("KernelArguments", offline.Spec.KernelArguments))))
	})

	It("refuses what every node would refuse", func() {
		_, _, first := bootstrap(noSettings())
		cluster.Create(fixture.MachineConfig("60-sysctl", "worker", fixture.File("/proc/sys/vm/swappiness", "1")))
		Eventually(cluster.Status("worker")).Should(harness.HaveCondition(mcfgv1.PoolRenderDegraded, true, "spec.config.storage.files[0].path: is reserved"))
		Expect(target()).To(Equal(first))
	})

	It("waits for the inputs to stop changing, also when only a label changes", func() {
		const quiet = 400 * time.Millisecond
		cluster.Create(noSettings(), fixture.Pool("worker"))
		startTemplate()
		startRender(func(t *timing.Timings) { t.RenderQuiet = quiet })
		first := nextTarget("")
		began := time.Now()
		cluster.Create(motd("hello"))
		nextTarget(first)
		Expect(time.Since(began)).To(BeNumerically(">=", quiet))

		began = time.Now()
		patch(motd(""), `{"metadata":{"labels":{"`+mcfgv1.RoleLabel+`":"other"}}}`)
		Eventually(target).Should(Equal(first))
		Expect(time.Since(began)).To(BeNumerically(">=", quiet))
	})

	It("reports a bad input once, keeps the target, and recovers", func() {
		_, renders, first := bootstrap(noSettings())
		cluster.Create(badMode(), motd("hello"))
		Eventually(cluster.Status("worker")).Should(harness.HaveCondition(mcfgv1.PoolRenderDegraded, true, `"60-broken"`, "spec.config.storage.files[0].mode"))
		Eventually(cluster.Events("worker")).Should(ContainElement("InvalidConfig"))
		expectNoPolling(renders, "render", fixture.Pool("worker"))
		Expect(target()).To(Equal(first))

		cluster.Delete(badMode())
		Expect(files(nextTarget(first))()).To(HaveKey("/etc/motd"))
	})

	It("refuses an empty selector, and never takes a rendered config as an input", func() {
		_, _, first := bootstrap(noSettings(), motd("hello"))
		storeBeforeRules(func() error {
			return tryPatch(fixture.Pool("worker"), `{"spec":{"machineConfigSelector":{"matchExpressions":null}}}`)
		})
		Eventually(cluster.Status("worker")).Should(harness.HaveCondition(mcfgv1.PoolRenderDegraded, true, "spec.machineConfigSelector"))
		Eventually(cluster.Events("worker")).Should(ContainElement("SelectingAll"))

		patch(fixture.Pool("worker"), `{"spec":{"machineConfigSelector":{"matchExpressions":[{"key":"`+mcfgv1.RoleLabel+`","operator":"NotIn","values":["master"]}]}}}`)
		Eventually(cluster.Status("worker")).Should(harness.HaveCondition(mcfgv1.PoolRenderDegraded, false))
		Expect(cluster.Pool("worker").Spec.Configuration).To(And(HaveField("Name", first), HaveField("Source", HaveLen(2))))
	})

	It("stores a config at the size limit, and explains one beyond it", func() {
		_, _, first := bootstrap(noSettings(), motd(strings.Repeat("x", render.MaxSize-500)))
		cluster.Create(fixture.MachineConfig("60-more", "worker", fixture.File("/etc/more", strings.Repeat("x", 500))))
		Eventually(cluster.Status("worker")).Should(harness.HaveCondition(mcfgv1.PoolRenderDegraded, true, `largest inputs: "50-motd"`))
		Expect(target()).To(Equal(first))
	})

	It("puts back a deleted or edited target, even while the inputs are invalid", func() {
		_, _, first := bootstrap(noSettings(), motd("hello"))
		damageAndHeal := func() {
			cluster.Delete(config(first))
			Eventually(files(first)).Should(HaveKey("/etc/motd"))
			patch(config(first), `{"spec":{"config":null}}`)
			Eventually(files(first)).Should(HaveKey("/etc/motd"))
		}
		damageAndHeal()
		cluster.Create(badMode())
		Eventually(cluster.Status("worker")).Should(harness.HaveCondition(mcfgv1.PoolRenderDegraded, true))
		damageAndHeal()
	})

	It("does nothing for a pool that is being deleted", func() {
		_, renders, first := bootstrap(noSettings())
		patch(fixture.Pool("worker"), `{"metadata":{"finalizers":["example.com/hold"]}}`)
		DeferCleanup(func() { patch(fixture.Pool("worker"), `{"metadata":{"finalizers":null}}`) })
		cluster.Delete(fixture.Pool("worker"))

		// A reconcile that has read the pool before may still put the target back. There is one
		// worker, so that reconcile is over when the next reads the pool.
		earlier := len(renders.Requests())
		cluster.Create(motd("hello"))
		Eventually(func() []fixture.Request { return renders.Requests()[earlier:] }).Should(
			ContainElement(And(HaveField("Verb", "get"), HaveField("Resource", "machineconfigpools"))))
		cluster.Delete(config(first))
		cluster.UntilIdle(renderedNames).Should(BeEmpty())
	})

	It("is not woken by heartbeats, the rollout's status or a pause", func() {
		_, renders, _ := bootstrap(noSettings(), fixture.Node("n1", "worker"))
		cluster.AwaitIdle()
		count := len(renders.Requests())
		for i := range 10 {
			cluster.Annotate("n1", "heartbeat", fmt.Sprint(i))
			patchStatus(fmt.Sprintf(`{"machineCount":%d}`, i))
			cluster.Pause("worker", i%2 == 0)
		}
		cluster.UntilIdle(renders.Requests).Should(HaveLen(count))
	})

	It("loses nobody's write to the pool, and retries through API errors", func() {
		_, renders, first := bootstrap(noSettings())
		freeze := harness.FreezeAt(&renders.Link, "patch", "machineconfigpools/status")
		cluster.Create(badMode())
		Eventually(freeze.Reached).Should(BeClosed())
		patchStatus(`{"machineCount":3,"conditions":[{"type":"Updating","status":"True"}]}`)
		freeze.Thaw()
		Eventually(cluster.Status("worker")).Should(harness.HaveCondition(mcfgv1.PoolRenderDegraded, true))
		Expect(cluster.Status("worker")()).To(And(harness.HaveCondition(mcfgv1.PoolUpdating, true), HaveField("MachineCount", int32(3))))

		failed := map[fixture.Request]bool{}
		renders.Intercept(func(r fixture.Request, send func() (*http.Response, error)) (*http.Response, error) {
			if r.Verb != "patch" && r.Verb != "create" || r.Resource == "events" {
				return send()
			}
			if key := (fixture.Request{Verb: r.Verb, Resource: r.Resource}); !failed[key] {
				failed[key] = true
				return fixture.LoseAnswer(send)
			}
			return send()
		})
		cluster.Create(motd("hello"))
		cluster.Delete(badMode())
		Expect(files(nextTarget(first))()).To(HaveKey("/etc/motd"))
	})

	DescribeTable("gets its writes through to a pool that changes during every reconcile", func(change func(n int) error) {
		_, renders, first := bootstrap(noSettings())
		var reconciles int
		renders.Intercept(func(r fixture.Request, send func() (*http.Response, error)) (*http.Response, error) {
			if r.Verb == "list" && r.Resource == "kubeletconfigs" {
				reconciles++
				if err := change(reconciles); err != nil {
					return nil, err
				}
			}
			return send()
		})
		cluster.Create(badMode())
		Eventually(cluster.Status("worker")).Should(harness.HaveCondition(mcfgv1.PoolRenderDegraded, true))
		cluster.Create(motd("hello"))
		cluster.Delete(badMode())
		Expect(files(nextTarget(first))()).To(HaveKey("/etc/motd"))
	},
		Entry("in its status", func(n int) error {
			body := fmt.Appendf(nil, `{"status":{"machineCount":%d}}`, n)
			return cluster.Client.Status().Patch(cluster.Ctx, fixture.Pool("worker"), client.RawPatch(types.MergePatchType, body))
		}),
		Entry("in its spec", func(n int) error {
			body := fmt.Appendf(nil, `{"spec":{"paused":%t}}`, n%2 == 1)
			return cluster.Client.Patch(cluster.Ctx, fixture.Pool("worker"), client.RawPatch(types.MergePatchType, body))
		}),
	)

	DescribeTable("drops a delayed write of a target whose config has been deleted", func(meanwhile func(first string)) {
		_, renders, first := bootstrap(noSettings())
		freeze := harness.FreezeAt(&renders.Link, "patch", "machineconfigpools")
		cluster.Create(motd("hello"))
		Eventually(freeze.Reached).Should(BeClosed())

		cluster.Delete(motd(""))
		meanwhile(first)
		generation := cluster.Pool("worker").Generation
		freeze.Thaw()
		cluster.UntilIdle(func() int64 { return cluster.Pool("worker").Generation }).Should(Equal(generation))
	},
		Entry("after a write of the status", func(string) { patchStatus(`{"machineCount":3}`) }),
		Entry("after another leader has set a target and taken it back", func(first string) {
			for _, name := range []string{"rendered-worker-other", first} {
				patch(fixture.Pool("worker"), `{"spec":{"configuration":{"name":"`+name+`"}}}`)
			}
		}),
	)

	Describe("on a revert", func() {
		var (
			renders *harness.Manager
			first   string
		)
		// untilReverted returns every state of the pool from now until the revert.
		untilReverted := func(act func()) (states []*mcfgv1.MachineConfigPool) {
			w, err := cluster.Client.Watch(cluster.Ctx, &mcfgv1.MachineConfigPoolList{},
				&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: cluster.Pool("worker").ResourceVersion}})
			Expect(err).NotTo(HaveOccurred())
			defer w.Stop()
			act()
			Eventually(target).Should(Equal(first))
			for event := range w.ResultChan() {
				states = append(states, event.Object.(*mcfgv1.MachineConfigPool))
				if states[len(states)-1].Spec.Configuration.Name == first {
					break
				}
			}
			return states
		}
		looksIdleWithASlot := Satisfy(func(p *mcfgv1.MachineConfigPool) bool {
			return len(p.Status.Slots) > 0 && p.Spec.Configuration.Name == p.Status.Configuration.Name
		})

		BeforeEach(func() {
			_, renders, first = bootstrap(noSettings())
			patchStatus(`{"configuration":{"name":"` + first + `"}}`)
			cluster.Create(motd("hello"))
			nextTarget(first)
		})

		It("never lets the two names be equal while a slot is held", func() {
			patchStatus(`{"slots":` + oneSlot + `}`)
			Expect(untilReverted(func() { cluster.Delete(motd("")) })).NotTo(ContainElement(looksIdleWithASlot))
			Expect(cluster.Status("worker")()).To(And(HaveField("Configuration", BeZero()), HaveField("Slots", HaveLen(1))))
		})

		It("notices a slot that is taken at the last moment", func() {
			freeze := harness.FreezeAt(&renders.Link, "patch", "machineconfigpools")
			Expect(untilReverted(func() {
				cluster.Delete(motd(""))
				Eventually(freeze.Reached).Should(BeClosed())
				patchStatus(`{"slots":` + oneSlot + `}`)
				freeze.Thaw()
			})).NotTo(ContainElement(looksIdleWithASlot))
		})

		It("leaves the status alone when no slot is held", func() {
			Expect(untilReverted(func() { cluster.Delete(motd("")) })).To(HaveEach(HaveField("Status.Configuration.Name", first)))
		})
	})
})
