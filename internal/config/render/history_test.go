package render_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/render"
)

func sourceConfig(name, argument string) mcfgv1.MachineConfig {
	return mcfgv1.MachineConfig{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: mcfgv1.MachineConfigSpec{KernelArguments: []string{argument}}}
}

func record(inputs ...mcfgv1.MachineConfig) string {
	return render.RecordSources(inputs, mcfgv1.MachineConfigSpec{})
}

var _ = It("names what was added, edited and removed", func() {
	before := record(sourceConfig("a", "1"), sourceConfig("b", "1"), sourceConfig("c", "1"))
	after := record(sourceConfig("a", "1"), sourceConfig("b", "2"), sourceConfig("d", "1"))
	Expect(render.ChangedSources(before, after)).To(ConsistOf("b (edited)", "c (removed)", "d (added)"))
	Expect(render.ChangedSources(render.NoSources, record(sourceConfig("a", "1")))).To(ConsistOf("a (added)"))
})

var _ = It("names nothing if a record is missing or garbled", func() {
	Expect(render.ChangedSources("", record(sourceConfig("a", "1")))).To(BeEmpty())
	Expect(render.ChangedSources(record(sourceConfig("a", "1")), "[")).To(BeEmpty())
})

var _ = It("gives no record that could make a rendered config too large to store", func() {
	var many []mcfgv1.MachineConfig
	for i := range 10000 {
		many = append(many, sourceConfig(fmt.Sprint("config-", i), "1"))
	}
	full := sourceConfig("", strings.Repeat("x", render.MaxSize-100)).Spec
	Expect(record(many...)).To(BeEmpty())
	Expect(record(many[:1000]...)).NotTo(BeEmpty())
	Expect(render.RecordSources(many[:1000], full)).To(BeEmpty())
	Expect(render.RecordSources(many[:10], full)).NotTo(BeEmpty())
})
