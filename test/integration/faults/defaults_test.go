package faults_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/render"
	"github.com/machinist-dev/machinist/internal/controller/defaults"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
)

var _ = Describe("The defaults", func() {
	It("are those of the sample", func() {
		decoder := serializer.NewCodecFactory(fixture.Scheme(), serializer.EnableStrict).UniversalDeserializer()
		documents := strings.Split(RepositoryFile("config/samples/defaults.yaml"), "---\n")
		Expect(documents).To(HaveLen(len(defaults.Objects())))
		for i, want := range defaults.Objects() {
			object, _, err := decoder.Decode([]byte(documents[i]), nil, nil)
			Expect(err).NotTo(HaveOccurred())
			object.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
			Expect(object).To(BeComparableTo(want))
		}
	})

	Context("after a reinstall", func() {
		// announce plays the daemon of a node that was managed before, once the manager has looked at it.
		announce := func(spec mcfgv1.MachineConfigSpec) {
			node := fixture.Node("w1")
			node.Annotations = map[string]string{machinistv1.SequenceAnnotation: "2"}
			cluster.Create(node)
			manager = cluster.StartManager()
			Eventually(manager.Lines).Should(ContainElement(ContainSubstring("Waiting for the daemons")))
			current, err := render.Name("worker", spec)
			Expect(err).NotTo(HaveOccurred())
			cluster.Annotate("w1", mcfgv1.CurrentConfigAnnotation, current)
			cluster.Annotate("w1", mcfgv1.StateAnnotation, string(mcfgv1.NodeDone))
		}

		It("are not created if a host turns out to be configured", func() {
			announce(fixture.Spec(fixture.File("/etc/one", "one")))
			awaitNoDefault(fixture.Pool("worker"))
			Expect(cluster.Pool("worker").UID).To(BeEmpty())
		})

		It("are created if the hosts have nothing to lose", func() {
			announce(mcfgv1.MachineConfigSpec{})
			Eventually(target).WithArguments("worker").ShouldNot(BeEmpty())
		})
	})
})
