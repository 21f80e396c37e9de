package render_test

import (
	"fmt"
	"math"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/validate"
	"github.com/machinist-dev/machinist/test/fixture"
)

var _ = Describe("The CRDs' rules", func() {
	// agree returns whether both refused the object, for the same field.
	agree := func(object client.Object, report validate.Report, about string) bool {
		GinkgoHelper()
		err := cluster.Client.Create(cluster.Ctx, object, client.DryRunAll)
		if len(report.Errors) == 0 {
			Expect(err).NotTo(HaveOccurred(), about)
			return false
		}
		field := strings.SplitN(report.Errors[0].Path, ".", 3)
		Expect(err).To(And(Satisfy(apierrors.IsInvalid), MatchError(ContainSubstring(field[0]+"."+field[1]))), about)
		return true
	}
	refusesPool := func(edit func(*mcfgv1.MachineConfigPool)) bool {
		GinkgoHelper()
		pool := fixture.Pool("gpu")
		edit(pool)
		return agree(pool, validate.Pool(pool), fmt.Sprintf("%s %+v", pool.Name, pool.Spec))
	}

	It("check maxUnavailable as the validator does", func() {
		refused := func(value intstr.IntOrString) bool {
			return refusesPool(func(p *mcfgv1.MachineConfigPool) { p.Spec.MaxUnavailable = &value })
		}
		for _, count := range []int32{0, 1, 500, math.MaxInt32} {
			Expect(refused(intstr.FromInt32(count))).To(BeFalse())
		}
		Expect(refused(intstr.FromInt32(-1))).To(BeTrue())
		for _, text := range []string{"0%", "7%", "99%", "100%", "0100%", "+5%", "-0%"} {
			Expect(refused(intstr.FromString(text))).To(BeFalse(), text)
		}
		for _, text := range []string{"", "2", "most", "%", "101%", "1000%", "-5%", "5.5%", " 5%", "5 %", "5%%", "5%\n", "1_0%", "٥%"} {
			Expect(refused(intstr.FromString(text))).To(BeTrue(), text)
		}
	})

	It("refuse a maxUnavailable that no client could decode", func() {
		cluster.Create(fixture.Pool("gpu"))
		Expect(tryPatch(fixture.Pool("gpu"), `{"spec":{"maxUnavailable":2147483648}}`)).To(MatchError(ContainSubstring("spec.maxUnavailable")))
	})

	It("check selectors as the validator does", func() {
		selectors := []metav1.LabelSelector{{}, {MatchLabels: map[string]string{"a": ""}}}
		for _, operator := range []metav1.LabelSelectorOperator{"In", "NotIn", "Exists", "DoesNotExist", "in", "Gt", ""} {
			for _, values := range [][]string{nil, {"x"}} {
				selectors = append(selectors, metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
					{Key: "a", Operator: "Exists"}, {Key: "b", Operator: operator, Values: values},
				}})
			}
		}
		accepted := 0
		for _, selector := range selectors {
			refused := refusesPool(func(p *mcfgv1.MachineConfigPool) { p.Spec.NodeSelector = &selector })
			Expect(refusesPool(func(p *mcfgv1.MachineConfigPool) { p.Spec.MachineConfigSelector = &selector })).To(Equal(refused))
			if !refused {
				accepted++
			}
		}
		Expect(accepted).To(Equal(5))
		Expect(refusesPool(func(p *mcfgv1.MachineConfigPool) { p.Spec.NodeSelector = nil })).To(BeFalse())
	})

	It("see that a selector of empty parts is empty", func() {
		cluster.Create(fixture.Pool("gpu"))
		Expect(tryPatch(fixture.Pool("gpu"), `{"spec":{"machineConfigSelector":{"matchLabels":{},"matchExpressions":[]}}}`)).
			To(MatchError(ContainSubstring("is empty")))
	})

	It("check a pool's name and a config's kernelType as the validator does", func() {
		for length, refused := range map[int]bool{211: false, 212: true} {
			Expect(refusesPool(func(p *mcfgv1.MachineConfigPool) { p.Name = strings.Repeat("a", length) })).To(Equal(refused))
		}
		for kernel, refused := range map[string]bool{"default": false, "realtime": false, "64k-pages": false, "Realtime": true, "rt": true} {
			config := fixture.MachineConfig("kernel", "worker")
			config.Spec.KernelType = kernel
			Expect(agree(config, validate.MachineConfig(config), kernel)).To(Equal(refused))
		}
		cluster.Create(fixture.MachineConfig("kernel", "worker"))
		Expect(tryPatch(stored("kernel"), `{"spec":{"kernelType":""}}`)).To(Succeed())
	})

	It("refuse a ControllerConfig that would never be read", func() {
		Expect(cluster.Client.Create(cluster.Ctx, &mcfgv1.ControllerConfig{ObjectMeta: metav1.ObjectMeta{Name: "proxy"}})).
			To(MatchError(ContainSubstring("must be " + mcfgv1.ControllerConfigName)))
	})

	It("leave a pool that was stored before them editable", func() {
		pool := fixture.Pool("gpu")
		pool.Name = strings.Repeat("a", 212)
		pool.Spec.NodeSelector, pool.Spec.MaxUnavailable = &metav1.LabelSelector{}, new(intstr.FromString("most"))
		storeBeforeRules(func() error { return cluster.Client.Create(cluster.Ctx, pool.DeepCopy()) })

		cluster.Pause(pool.Name, true)
		Expect(tryPatch(pool, `{"metadata":{"labels":{"a":"b"}}}`)).To(Succeed())
		pool.Status.MachineCount = 1
		if ratchetsStatus() {
			Expect(cluster.Client.Status().Update(cluster.Ctx, pool)).To(Succeed())
		}
		Expect(tryPatch(pool, `{"spec":{"maxUnavailable":"all"}}`)).To(Satisfy(apierrors.IsInvalid))
		Expect(tryPatch(pool, `{"spec":{"maxUnavailable":2}}`)).To(Succeed())

		Expect(tryPatch(pool, `{"spec":{"nodeSelector":{"matchLabels":{"a":"b"}}}}`)).To(Succeed())
		pool.Status.MachineCount = 2
		Expect(cluster.Client.Status().Update(cluster.Ctx, pool)).To(Succeed())
		cluster.Delete(pool)
	})
})

// ratchetsStatus reports whether the API server lets a write of status pass beside a spec that breaks a rule.
func ratchetsStatus() bool {
	GinkgoHelper()
	server, err := discovery.NewDiscoveryClientForConfigOrDie(cluster.Config).ServerVersion()
	Expect(err).NotTo(HaveOccurred())
	return version.MustParse(server.GitVersion).AtLeast(version.MajorMinor(1, 33))
}

// storeBeforeRules makes a write of a pool that today's CRD refuses.
func storeBeforeRules(write func() error) {
	GinkgoHelper()
	crd := &apiextensionsv1.CustomResourceDefinition{}
	Expect(cluster.Client.Get(cluster.Ctx, client.ObjectKey{Name: "machineconfigpools." + mcfgv1.GroupName}, crd)).To(Succeed())
	lax := crd.DeepCopy()
	fixture.WithoutPoolRules(lax)

	Expect(cluster.Client.Patch(cluster.Ctx, lax.DeepCopy(), client.MergeFrom(crd))).To(Succeed())
	Eventually(write).Should(Succeed())
	Expect(cluster.Client.Patch(cluster.Ctx, crd, client.MergeFrom(lax))).To(Succeed())
	invalid := fixture.Pool("invalid")
	invalid.Spec.NodeSelector = &metav1.LabelSelector{}
	Eventually(func() error { return cluster.Client.Create(cluster.Ctx, invalid.DeepCopy(), client.DryRunAll) }).Should(Satisfy(apierrors.IsInvalid))
}
