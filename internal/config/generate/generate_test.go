package generate_test

import (
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/config/ignition"
	"github.com/machinist-dev/machinist/internal/config/pipeline"
	"github.com/machinist-dev/machinist/internal/config/render"
	"github.com/machinist-dev/machinist/test/fixture"
)

func TestGenerate(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Generate")
}

// cluster has the pool infra, which inherits from worker.
type cluster struct {
	kubelets []mcfgv1.KubeletConfig
	runtimes []mcfgv1.ContainerRuntimeConfig
	configs  []mcfgv1.MachineConfig
}

func (c *cluster) plan() generate.Result {
	GinkgoHelper()
	result, err := pipeline.Objects{Kubelets: c.kubelets, Runtimes: c.runtimes, Pools: []mcfgv1.MachineConfigPool{*fixture.Pool("infra")}, Configs: c.configs}.Generate()
	Expect(err).NotTo(HaveOccurred())
	return result
}

func (c *cluster) sync() { c.configs = c.plan().Configs() }

func (c *cluster) isOpen(pool string) bool {
	selector, _ := render.Selector(fixture.Pool(pool))
	return c.plan().Gate(pool, selector, c.configs) == nil
}

// files renders all the configs, and returns their paths and contents.
func (c *cluster) files() (files []string) {
	GinkgoHelper()
	rendered, err := render.Render("infra", c.configs)
	Expect(err).NotTo(HaveOccurred())
	document, err := ignition.Parse(rendered.Spec.Config.Raw)
	Expect(err).NotTo(HaveOccurred())
	for _, f := range document.Storage.Files {
		data, err := ignition.Contents(f.Contents)
		Expect(err).NotTo(HaveOccurred())
		files = append(files, f.Path+" "+string(data))
	}
	return files
}

func pids(name string, limit int64, pool string) mcfgv1.ContainerRuntimeConfig {
	return *fixture.RuntimeConfig(name, mcfgv1.ContainerRuntimeConfiguration{PidsLimit: &limit}, pool)
}

var _ = Describe("Generated configs", func() {
	var c *cluster
	BeforeEach(func() {
		c = &cluster{kubelets: []mcfgv1.KubeletConfig{*fixture.KubeletConfig("m", `{"maxPods":1}`, "worker")}}
	})

	It("take the first free name, and keep it", func() {
		c.configs = []mcfgv1.MachineConfig{*fixture.MachineConfig("99-worker-generated-kubelet", "worker")}
		Expect(c.plan()).To(And(HaveField("Configs()", HaveExactElements(HaveField("Name", "99-worker-generated-kubelet-1"))), HaveField("Obsolete", BeEmpty())))
		c.sync()
		c.kubelets = append(c.kubelets, *fixture.KubeletConfig("a", `{}`, "worker"))
		Expect(c.plan().Configs()).To(HaveExactElements(HaveField("Name", "99-worker-generated-kubelet"), HaveField("Name", "99-worker-generated-kubelet-1")))
	})

	It("merge by their sources' names, in whatever order those came", func() {
		c = &cluster{runtimes: []mcfgv1.ContainerRuntimeConfig{pids("b", 200, "worker")}}
		c.sync()
		c.runtimes = append(c.runtimes, pids("a", 100, "worker"))
		c.sync()
		Expect(c.files()).To(ConsistOf(HaveSuffix("pids_limit = 200\n")))
	})

	It("let one for a custom pool win over one that worker gets too", func() {
		c = &cluster{runtimes: []mcfgv1.ContainerRuntimeConfig{pids("a", 100, "infra"), pids("b", 200, "")}}
		c.runtimes[1].Spec.MachineConfigPoolSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: mcfgv1.PoolNameLabelPrefix + "master", Operator: metav1.LabelSelectorOpDoesNotExist},
		}}
		c.sync()
		Expect(c.configs).To(HaveLen(3))
		Expect(c.files()).To(ConsistOf(HaveSuffix("pids_limit = 100\n")))
	})

	It("spell each of CRI-O's settings in a file of its own", func() {
		stores := []mcfgv1.AdditionalStore{{Path: `/a"b`}, {Path: "/c"}}
		c = &cluster{runtimes: []mcfgv1.ContainerRuntimeConfig{*fixture.RuntimeConfig("all", mcfgv1.ContainerRuntimeConfiguration{
			PidsLimit: new(int64(0)), LogLevel: "debug", LogSizeMax: new(resource.MustParse("-1")), OverlaySize: new(resource.MustParse("8G")), DefaultRuntime: "crun",
			AdditionalLayerStores: stores[1:], AdditionalImageStores: stores[1:], AdditionalArtifactStores: stores,
		}, "worker")}}
		c.sync()
		const at = "/etc/crio/crio.conf.d/01-ctrcfg-"
		Expect(c.files()).To(ConsistOf(
			at+"pidsLimit [crio.runtime]\npids_limit = 0\n",
			at+"logLevel [crio.runtime]\nlog_level = \"debug\"\n",
			at+"logSizeMax [crio.runtime]\nlog_size_max = -1\n",
			at+"defaultRuntime [crio.runtime]\ndefault_runtime = \"crun\"\n",
			at+"additionalArtifactStores [crio.runtime]\nadditional_artifact_stores = [\"/a\\\"b\", \"/c\"]\n",
			at+"overlaySize [crio]\nstorage_option = [\"overlay.size=8000000000\"]\n",
			at+"additionalImageStores [crio]\nstorage_option = [\"overlay.imagestore=/c\"]\n",
			at+"additionalLayerStores [crio]\nstorage_option = [\"overlay.additionallayerstore=/c:ref\"]\n",
		))
	})

	It("can be rendered for a source with the longest name", func() {
		c.kubelets[0].Name = strings.Repeat("x", 253)
		c.sync()
		Expect(c.files()).To(HaveLen(1))
	})

	It("reach a pool that does not select its own role", func() {
		c.sync()
		Expect(render.IsInput("worker", labels.Nothing(), &c.configs[0])).To(BeTrue())
		Expect(render.IsInput("infra", labels.Nothing(), &c.configs[0])).To(BeFalse())
	})

	It("close the gate of the pools that get them, until they are right", func() {
		Expect([]bool{c.isOpen("master"), c.isOpen("worker"), c.isOpen("infra")}).To(Equal([]bool{true, false, false}))
		for _, disturb := range []func(){
			func() { c.kubelets[0].Spec.LogLevel = new(int32(4)) },
			func() { c.configs[0].Spec.KernelArguments = []string{"edited"} },
			func() { c.configs[0].Labels = nil },
			func() { c.kubelets[0].DeletionTimestamp = new(metav1.Now()) },
		} {
			c.sync()
			Expect(c.isOpen("infra")).To(BeTrue())
			disturb()
			Expect(c.isOpen("infra")).To(BeFalse())
		}
	})

	It("outlast an invalid edit of their source, but not an invalid namesake", func() {
		c.sync()
		c.kubelets[0] = *fixture.KubeletConfig("m", `{"maxPods":"many"}`, "master")
		Expect(c.plan().Configs()).To(Equal(c.configs))
		Expect(c.isOpen("worker") && c.isOpen("master")).To(BeTrue())
		c.kubelets[0].UID = "another"
		Expect(c.plan().Obsolete).To(Equal(c.configs))
	})

	It("lose a twin, but not a copy that somebody has renamed", func() {
		c.sync()
		twin, own := c.configs[0], c.configs[0]
		twin.Name, own.Name = twin.Name+"-1", "50-own"
		c.configs = append([]mcfgv1.MachineConfig{twin, own}, c.configs...)
		Expect(c.plan().Obsolete).To(ConsistOf(twin))
	})
})
