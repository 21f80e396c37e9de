package provenance_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/merge"
	"github.com/machinist-dev/machinist/internal/provenance"
)

func TestProvenance(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Provenance")
}

func config(name, argument string) mcfgv1.MachineConfig {
	return mcfgv1.MachineConfig{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: mcfgv1.MachineConfigSpec{KernelArguments: []string{argument}}}
}

func record(inputs ...mcfgv1.MachineConfig) string {
	return provenance.Record(inputs, mcfgv1.MachineConfigSpec{})
}

var _ = It("names what was added, edited and removed", func() {
	before := record(config("a", "1"), config("b", "1"), config("c", "1"))
	after := record(config("a", "1"), config("b", "2"), config("d", "1"))
	Expect(provenance.Changes(before, after)).To(ConsistOf("b (edited)", "c (removed)", "d (added)"))
	Expect(provenance.Changes(provenance.None, record(config("a", "1")))).To(ConsistOf("a (added)"))
})

var _ = It("names nothing if a record is missing or garbled", func() {
	Expect(provenance.Changes("", record(config("a", "1")))).To(BeEmpty())
	Expect(provenance.Changes(record(config("a", "1")), "[")).To(BeEmpty())
})

var _ = It("gives no record that could make a rendered config too large to store", func() {
	var many []mcfgv1.MachineConfig
	for i := range 10000 {
		many = append(many, config(fmt.Sprint("config-", i), "1"))
	}
	full := config("", strings.Repeat("x", merge.MaxSize-100)).Spec
	Expect(record(many...)).To(BeEmpty())
	Expect(record(many[:1000]...)).NotTo(BeEmpty())
	Expect(provenance.Record(many[:1000], full)).To(BeEmpty())
	Expect(provenance.Record(many[:10], full)).NotTo(BeEmpty())
})
