package webhook

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/machinist-dev/machinist/internal/config/validate"
)

// test/integration/render covers all that an API server can bring about.
func TestWebhook(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Webhook")
}

var _ = DescribeTable("A request is let through, with a warning", func(ctx SpecContext, object, cause string) {
	// With no client, a look-up panics.
	response := new(reviewer).Handle(logf.IntoContext(ctx, GinkgoLogr), admission.Request{AdmissionRequest: admissionv1.AdmissionRequest{
		Kind: metav1.GroupVersionKind{Kind: "MachineConfig"}, Operation: admissionv1.Create, Object: runtime.RawExtension{Raw: []byte(object)},
	}})
	Expect(response.Allowed).To(BeTrue())
	Expect(response.Warnings).To(ConsistOf(And(ContainSubstring("was not fully checked"), ContainSubstring(cause))))
},
	Entry("after a panic", `{"metadata":{"name":"a"}}`, "panicked"),
	Entry("if its object cannot be decoded", `{"spec":{"fips":"yes"}}`, "fips"),
)

var _ = Describe("Warnings", func() {
	It("are fit for a header, and together within the API server's limit", func() {
		findings := make([]validate.Finding, 1000)
		for i := range findings {
			findings[i] = validate.Finding{Path: "spec.\x1b[2J\n", Cause: strings.Repeat("é", 2000/(i+1))}
		}
		texts := warnings(`ContainerRuntimeConfig "`+strings.Repeat("a", 253)+`"`, findings)
		Expect(len(strings.Join(texts, ""))).To(BeNumerically("<=", 4096))
		Expect(texts[len(texts)-1]).To(ContainSubstring("more; machinist validate"))
		for _, text := range texts {
			Expect(utilnet.NewWarningHeader(299, "-", text)).Error().NotTo(HaveOccurred())
		}
	})
})

var _ = Describe("Requests beyond the limit", func() {
	It("fail as calls, which the failure policy lets through", func(ctx SpecContext) {
		entered, release := make(chan struct{}), make(chan struct{})
		defer close(release)
		handler := bounded(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { entered <- struct{}{}; <-release }))
		for range maxReviews {
			go handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodPost, Path, nil))
			<-entered
		}
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, httptest.NewRequestWithContext(ctx, http.MethodPost, Path+"?timeout=2ms", nil))
		Expect(answer.Code).To(Equal(http.StatusServiceUnavailable))
	})
})
