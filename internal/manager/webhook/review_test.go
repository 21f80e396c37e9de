package webhook

import (
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	"sigs.k8s.io/yaml"

	"github.com/machinist-dev/machinist/internal/config/validate"
	"github.com/machinist-dev/machinist/internal/kube/install"
	"github.com/machinist-dev/machinist/test/fixture"
)

var _ = It("takes an error that an edit has only renumbered for an old one", func() {
	first := validate.Finding{Path: "spec.config.storage.files[0].mode", Cause: "is too large"}
	second := validate.Finding{Path: "spec.config.storage.files[1].mode", Cause: "is too large"}
	Expect(addsError([]validate.Finding{second}, []validate.Finding{first})).To(BeFalse())
	Expect(addsError([]validate.Finding{second}, []validate.Finding{first, second})).To(BeTrue())
})

var _ = Describe("A refusal quotes no secret", func() {
	for _, input := range fixture.MalformedObjects() {
		It("in "+input.What, func(ctx SpecContext) {
			var head metav1.TypeMeta
			raw, err := yaml.YAMLToJSON([]byte(input.Text))
			Expect(err).NotTo(HaveOccurred())
			Expect(json.Unmarshal(raw, &head)).To(Succeed())
			cluster := fake.NewClientBuilder().WithScheme(install.Scheme()).WithObjects(fixture.Pool("worker")).Build()

			response := (&reviewer{cached: cluster, live: cluster}).Handle(ctx, admission.Request{AdmissionRequest: admissionv1.AdmissionRequest{
				Kind: metav1.GroupVersionKind{Kind: head.Kind}, Operation: admissionv1.Create, Object: runtime.RawExtension{Raw: raw},
			}})
			Expect(response.Result.Message).To(ContainSubstring(input.Names))
			Expect(json.Marshal(response)).NotTo(ContainSubstring(fixture.Secret))
		})
	}
})
