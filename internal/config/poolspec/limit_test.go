package poolspec_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/poolspec"
)

var _ = Describe("The limit", func() {
	limitOf := func(name string, value *intstr.IntOrString, members int) (poolspec.Limit, error) {
		return poolspec.LimitOf(&mcfgv1.MachineConfigPool{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: mcfgv1.MachineConfigPoolSpec{MaxUnavailable: value},
		}, members)
	}

	DescribeTable("is", func(name string, value *intstr.IntOrString, members, want int) {
		Expect(limitOf(name, value, members)).To(HaveField("Nodes", want))
	},
		Entry("1 by default", "worker", nil, 10, 1),
		Entry("at least 1", "worker", new(intstr.FromInt32(0)), 10, 1),
		Entry("a percentage rounded down", "worker", new(intstr.FromString("29%")), 10, 2),
		Entry("1 for a single master", "master", new(intstr.FromInt32(5)), 1, 1),
		Entry("1 for four masters", "master", new(intstr.FromInt32(5)), 4, 1),
		Entry("2 for five masters", "master", new(intstr.FromInt32(5)), 5, 2),
	)

	DescribeTable("cannot be", func(value intstr.IntOrString) {
		Expect(limitOf("worker", &value, 10)).Error().To(MatchError(ContainSubstring("spec.maxUnavailable")))
	},
		Entry(nil, intstr.FromInt32(-1)),
		Entry(nil, intstr.FromString("2")),
		Entry(nil, intstr.FromString("-5%")),
		Entry(nil, intstr.FromString("101%")),
		Entry(nil, intstr.FromString("half")),
	)
})
