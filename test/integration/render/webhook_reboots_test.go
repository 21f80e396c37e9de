package render_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/test/fixture"
	"github.com/machinist-dev/machinist/test/simnode"
)

var _ = Describe("The webhook", func() {
	It("says in one line how many nodes a change will reboot", func() {
		cluster.AddNodes("w", 2)
		cluster.AddNodes("g", 1, "gpu")
		cluster.Create(fixture.Pool("gpu"))
		cluster.StartStandIn(simnode.StandIn{})
		serve(asManager())
		cluster.Change("gpu", "driver")
		cluster.AwaitUpdated("worker", 2)
		cluster.AwaitUpdated("gpu", 1)
		cluster.Pause("gpu", true)
		patching := func(object client.Object, body string) []string {
			return warningsOf(func(c client.Client) error {
				return c.Patch(cluster.Ctx, object, client.RawPatch(types.MergePatchType, []byte(body)), client.DryRunAll)
			})
		}

		Expect(warningsOfTrying(fixture.MachineConfig("50-a", "worker", fixture.File("/etc/a", "a")))).To(ConsistOf(
			`MachineConfig "50-a": this change will reboot 3 nodes (1 in pool gpu once it is resumed, 2 in pool worker)`))
		Expect(warningsOfTrying(fixture.KubeletConfig("pids", `{"podPidsLimit":4096}`, "gpu"))).To(ConsistOf(ContainSubstring("will reboot 1 node (")))
		Expect(patching(stored("driver"), `{"spec":{"kernelArguments":["nosmt"]}}`)).To(ConsistOf(ContainSubstring("will reboot 1 node (")))
		Expect(patching(fixture.Pool("gpu"), `{"spec":{"nodeSelector":{"matchLabels":{"kubernetes.io/os":"linux","node-role.kubernetes.io/gpu":null}}}}`)).
			To(ConsistOf(ContainSubstring("will reboot 2 nodes (2 in pool gpu")))
		controller := &mcfgv1.ControllerConfig{ObjectMeta: metav1.ObjectMeta{Name: mcfgv1.ControllerConfigName}}
		Expect(patching(controller, `{"spec":{"proxy":{"httpProxy":"http://proxy.example"}}}`)).To(ConsistOf(ContainSubstring("will reboot 3 nodes")))

		By("and nothing of a change that reboots none")
		Expect(warningsOfTrying(fixture.MachineConfig("50-a", "worker", fixture.File("/etc/motd", "a")))).To(BeEmpty())
		Expect(warningsOfTrying(fixture.MachineConfig("50-a", "master", fixture.File("/etc/a", "a")))).To(BeEmpty())
		Expect(warningsOfTrying(fixture.KubeletConfig("pods", `{"maxPods":200}`, "worker"))).To(BeEmpty())
		Expect(patching(stored("driver"), `{"metadata":{"labels":{"team":"a"}}}`)).To(BeEmpty())
	})
})
